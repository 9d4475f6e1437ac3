// Sphinx's weights for search results, changed so that a guide or heading that is named for the words comes first.
var Scorer = {
  objNameMatch: 11,
  objPartialMatch: 0,
  objPrio: { 0: 15, 1: 5, 2: -5 },
  objPrioDefault: 0,
  title: 7,
  partialTitle: 3,
  term: 5,
  partialTerm: 2,
  score: ([page, title, , , score, , kind]) => {
    const words = (new URLSearchParams(location.search).get("q") ?? "").toLowerCase();
    const isGuide = kind === "text" && page.startsWith("docs/") && title.toLowerCase().includes(words);
    return score + 12 * (kind === "title") + 25 * isGuide - (page === "CHANGELOG");
  },
};
