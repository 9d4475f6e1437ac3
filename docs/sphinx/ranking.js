// Sphinx's weights for search results, changed so that a heading which matches comes before a page that merely has one.
var Scorer = {
  objNameMatch: 11,
  objPartialMatch: 0,
  objPrio: { 0: 15, 1: 5, 2: -5 },
  objPrioDefault: 0,
  title: 7,
  partialTitle: 3,
  term: 5,
  partialTerm: 2,
  score: ([page, , , , score, , kind]) => score + 12 * (kind === "title") - (page === "CHANGELOG"),
};
