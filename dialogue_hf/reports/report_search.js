// A term is a word or a quoted phrase. `#2017` finds 2017, and any apostrophe or space finds any other.
let terms = [];

function readSearch() {
  const typed = $("search").value.match(/["“”„«][^"“”„«»]*["“”»]?|[^\s"“”„«»]+/g) ?? [];
  terms = typed.map(term => term.replace(/["“”„«»]/g, "").trim().replace(/^#(?=.)/, "")).filter(Boolean).map(term =>
    term.replace(/[.*+?^${}()|[\]\\]/g, "\\$&").replace(/['’‘`´ʼ]/g, "['’‘`´ʼ]").replace(/\s+/g, "\\s+"));
}

// The names of its file and its topic are no part of a ticket.
const textsOf = ticket => [
  ...ticket.turns.flatMap(turn => [turn.text, ...(turn.steps ?? []).map(step => `${step.name} ${step.text}`)]),
  ...Object.entries(ticket.groups).filter(([name]) => name !== "File" && name !== data.topic).map(([, value]) => value),
];

function searched(some) {
  const patterns = terms.map(term => new RegExp(term, "i"));
  return some.filter(ticket => patterns.every(pattern => pattern.test(ticket.words ??= [ticket.id, ...textsOf(ticket)].join("\n"))));
}

const isSearchedId = ticket => terms.length > 0 && new RegExp(`^#?${terms.join("\\s+")}$`, "i").test(ticket.id);

function marked(text) {
  if (!terms.length) return [text];
  return text.split(new RegExp(`(${terms.join("|")})`, "i")).map((part, index) => index % 2 ? make("mark", {}, part) : part);
}

// The words around the first match, if that is not in the id.
function matchIn(ticket) {
  const pattern = new RegExp(terms.join("|"), "i"), text = terms.length ? textsOf(ticket).find(text => pattern.test(text)) : null;
  if (!text) return null;
  const start = Math.max(0, text.search(pattern) - 15);
  return make("span", {class: "quote", dir: "auto"}, start ? "…" : "", marked(text.slice(start, start + 300)));
}
