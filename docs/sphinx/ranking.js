// Sphinx's weights, changed so that a guide's heading comes before the API's names that only contain the word.
var Scorer = {
  objNameMatch: 11,
  objPartialMatch: 0,
  objPrio: { 0: 15, 1: 0, 2: -5 },
  objPrioDefault: 0,
  title: 15,
  partialTitle: 7,
  term: 5,
  partialTerm: 2,
};
