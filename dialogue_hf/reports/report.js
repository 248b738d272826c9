"use strict";
// Users' text reaches the page only as text nodes, through `make`.
const data = JSON.parse(document.getElementById("data").textContent);
const {tickets, checks, criteria} = data;
const $ = id => document.getElementById(id);
const FIRST_ROWS = 10, MORE_ROWS = 50, PRINTED_ROWS = 1000;
const bare = "bare" in document.body.dataset;
const hasText = tickets.some(ticket => ticket.turns.some(turn => turn.text));
const hasRisk = data.has_risk;
const about = data.groupings[0];
const opened = new Set(bare ? tickets : []);
let limit = FIRST_ROWS, printing = false;

function make(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else node.setAttribute(name, value);
  }
  for (const child of children.flat()) if (child !== false && child != null) node.append(child);
  return node;
}

const points = share => Math.floor(100 * share);  // down, so that 50 always means found
const meter = share => make("i", {class: "meter", style: `width:${100 * share}%`});
// A check is [score, turn, reason], or null where the ticket was not given it.
const scoreOf = (ticket, index) => ticket.checks[index]?.[0] ?? -1;
const isFound = (ticket, index) => scoreOf(ticket, index) >= data.found;
const found = ticket => checks.map((_, index) => index).filter(index => isFound(ticket, index));
const chip = index => make("span", {class: checks[index].bad ? "chip bad" : "chip", title: checks[index].meaning}, checks[index].title);
const valueIn = (ticket, name) => Object.hasOwn(ticket.groups, name) ? ticket.groups[name] : "";
const inOrder = (a, b) => a.localeCompare(b, undefined, {numeric: true});

// Ratings are kept by a hash of the ticket, so that they carry over to a later report that holds it too.
const ratings = new Map();
const STORE = `dialogue-hf ratings ${data.scale}`;

function keyOf(ticket) {
  let hash = 0;
  for (const character of ticket.turns[0]?.text.slice(0, 200) ?? "") hash = (hash * 31 + character.codePointAt(0)) | 0;
  return `${ticket.id} ${hash}`;
}

function syncRatings(change) {
  try {
    const stored = JSON.parse(localStorage.getItem(STORE) ?? "[]");  // another tab may have added some
    ratings.clear();
    for (const [key, value] of stored) ratings.set(key, value);
    change?.();
    if (change) localStorage.setItem(STORE, JSON.stringify([...ratings]));
  } catch {
    change?.();
    $("storage").textContent = "This browser does not keep them: download them before you close the page.";
  }
}

function rate(ticket, value) {
  const undo = ratings.get(ticket.key) === value;
  syncRatings(() => undo ? ratings.delete(ticket.key) : ratings.set(ticket.key, value));
  $("how-to-rate").hidden = false;
  if ($("sort").value === "toRate" && !undo) return openNextToRate();
  draw();
  document.querySelector(`#chat-${ticket.place} [value="${value}"]`)?.focus();
}

function openNextToRate() {
  const shown = matching(), next = shown.findIndex(ticket => !ratings.has(ticket.key));
  opened.clear();
  if (next >= 0) opened.add(shown[next]);
  limit = Math.max(limit, next + 1);
  draw();
  const button = next >= 0 ? $(`open-${shown[next].place}`) : $("download");
  button.focus();
  button.scrollIntoView();
}

function download() {
  const rated = tickets.filter(ticket => ratings.has(ticket.key));
  const lines = rated.map(ticket => JSON.stringify({
    id: rated.some(other => other !== ticket && other.id === ticket.id) ? `${ticket.id} (${ticket.place})` : ticket.id,
    rating: ratings.get(ticket.key),
    turns: ticket.turns.map(turn => ({sender: turn.side, utterances: [turn.text]})),
  }) + "\n");
  make("a", {href: URL.createObjectURL(new Blob(lines, {type: "application/jsonl"})), download: "ratings.jsonl"}).click();
}

// Each choice of the three menus: its name, and its test or its order.
const filters = {all: ["All tickets", () => true]}, groupFilters = {all: ["All", () => true]};
const sorts = {worst: [hasRisk || criteria.length ? "Worst first" : "As in the file", () => 0]};
if (hasRisk || criteria.length) {
  filters.look = ["Need a look", ticket => ticket.look];
  if (tickets.some(ticket => ticket.error)) filters.error = ["Not judged", ticket => ticket.error];
  sorts.best = ["Best first", (a, b) => b.place - a.place];
}
checks.forEach((check, index) => {
  filters[`check:${index}`] = [check.title, ticket => isFound(ticket, index)];
  sorts[`check:${index}`] = [check.title, (a, b) => scoreOf(b, index) - scoreOf(a, index)];
});
data.labels.forEach(([label], index) => {
  filters[`label:${index}`] = [`Label: ${label}`, ticket => ticket.turns.some(turn => turn.labels?.[0][0] === label)];
});
if (tickets.some(ticket => ticket.date)) sorts.newest = ["Newest first", (a, b) => inOrder(b.date ?? "", a.date ?? "")];
sorts.id = ["Id", (a, b) => inOrder(a.id, b.id)];
sorts.longest = ["Longest first", (a, b) => b.turns.length - a.turns.length];
if (hasText) {
  filters.rated = ["Rated by you", ticket => ratings.has(ticket.key)];
  sorts.toRate = ["Most useful to rate", (a, b) => a.toRate - b.toRate];
}
const groupValues = data.groupings.map(name => [...new Set(tickets.map(ticket => valueIn(ticket, name)))].sort(inOrder));
data.groupings.forEach((name, column) => groupValues[column].forEach((value, index) => {
  groupFilters[`${column}:${index}`] = [`${name}: ${value || "(blank)"}`, ticket => valueIn(ticket, name) === value];
}));

function matching() {
  const words = $("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const wording = ticket => ticket.words ??=
    [ticket.id, ...Object.values(ticket.groups), ...ticket.turns.map(turn => turn.text)].join("\n").toLowerCase();
  const exact = ticket => ticket.id.toLowerCase() === words.join(" ");
  return tickets
    .filter(filters[$("show").value][1])
    .filter(groupFilters[$("group").value][1])
    .filter(ticket => words.every(word => wording(ticket).includes(word)))
    .sort((a, b) => exact(b) - exact(a) || sorts[$("sort").value][1](a, b));
}

function reason(ticket) {
  const chosen = $("show").value.startsWith("check:") ? [Number($("show").value.slice(6))] : [];
  const all = found(ticket);
  // A later check is more particular than the first, so its turn is the better quotation.
  const quoted = [...chosen, ...all.toReversed()].map(index => ticket.checks[index]?.[1]).find(turn => turn != null);
  const unexplained = ticket.look && !all.length && (ticket.risk >= data.found ? "Several weak signs" : "Low predicted rating");
  const stated = ticket.error ?? [...chosen, ...all].map(index => ticket.checks[index]?.[2]).find(Boolean);
  const turn = ticket.turns[quoted] ?? ticket.turns.find(turn => turn.side === "customer");
  return [
    ticket.error && make("span", {class: "chip bad"}, "Not judged"),
    ...all.map(chip),
    unexplained && make("span", {class: "chip bad"}, unexplained),
    ratings.has(ticket.key) && make("span", {class: "chip"}, `You rated ${ratings.get(ticket.key)}`),
    stated && make("span", {class: "quote stated", dir: "auto"}, stated),
    turn?.text && make("span", {class: "quote", dir: "auto"}, `${turn.side === "helpdesk" ? "Agent: " : ""}“${turn.text.slice(0, 300)}”`),
  ];
}

function row(ticket) {
  const toggle = () => {
    if (!opened.delete(ticket)) opened.add(ticket);
    draw();
    $(`open-${ticket.place}`).focus();
  };
  const open = {class: "link id", title: ticket.id, id: `open-${ticket.place}`, "aria-expanded": opened.has(ticket), "aria-controls": `chat-${ticket.place}`};
  return make("tr", {class: "row", onclick: toggle},
    make("th", {scope: "row"}, make("button", open, ticket.id)),
    hasRisk && make("td", {class: ticket.risk >= data.found ? "bad" : ""}, ticket.risk == null ? "–" : [points(ticket.risk), meter(ticket.risk)]),
    criteria.length > 0 && make("td", {class: "predicted"}, ticket.quality.map((value, index) =>
      make("div", {}, `${criteria.length > 1 ? criteria[index].name + " " : ""}${value.toFixed(2)}`))),
    make("td", {}, reason(ticket)),
    make("td", {class: "about note"}, [about && valueIn(ticket, about), ticket.date].filter(Boolean).join(" · ")));
}

function turnBox(ticket, turn, number) {
  const supported = found(ticket).filter(index => ticket.checks[index][1] === number);
  const side = turn.side === "customer" ? "Customer" : "Agent";
  const isRole = ["", "customer", "helpdesk", "agent"].includes(turn.name.toLowerCase());
  return make("div", {class: `turn ${turn.side}${supported.length ? " supports" : ""}`},
    make("small", {}, `${number + 1}. ${isRole ? side : `${side} (${turn.name})`}`),
    ticket.milestones?.stated === number && make("span", {class: "chip milestone"}, "Problem stated"),
    ticket.milestones?.solved === number && make("span", {class: "chip milestone good"}, "Solved here"),
    supported.map(chip),
    turn.labels && make("span", {class: "chip label"}, turn.labels[0][0]),
    make("p", {dir: "auto"}, turn.text),
    turn.labels && make("small", {class: "probabilities"},
      turn.labels.map(([label, p]) => `${label}: ${Math.round(100 * p)}% likely`).join(" · ")));
}

// The row above already gives the date, and one file's name stands at the top of the page.
const isFact = name => name !== "Week of" && name !== "Day" && (name !== "File" || data.groupings.includes(name));

function outcome({stated, solved}) {
  return `${stated == null ? "No turn states a problem" : `The problem is stated in turn ${stated + 1}`}. ` +
    `${solved == null ? "No turn solves it" : `It is solved in turn ${solved + 1}`}.`;
}

function conversation(ticket) {
  const [low, high] = data.scale;
  const facts = Object.entries(ticket.groups).filter(([name, value]) => value && isFact(name)).map(([name, value]) => `${name}: ${value.slice(0, 200)}`);
  const given = checks.map((check, index) => [check.title, ticket.checks[index]]).filter(([, result]) => result);
  const scores = given.map(([title, [score]]) => `${title} ${points(score)}`);
  const reasons = given.filter(([, result]) => result[2]).map(([title, result]) => make("li", {dir: "auto"}, make("b", {}, `${title}: `), result[2]));
  const buttons = Array.from({length: high - low + 1}, (_, step) => low + step).map(value =>
    make("button", {value, "aria-pressed": ratings.get(ticket.key) === value, onclick: () => rate(ticket, value)}, value));
  const columns = [...$("tickets").tHead.rows[0].cells].filter(cell => printing || cell.offsetWidth).length;
  return make("tr", {class: "chat", id: `chat-${ticket.place}`}, make("td", {colspan: columns || 5},
    !bare && make("p", {class: "note"}, facts.join(" · ")),
    ticket.error && make("p", {class: "warning"}, `This ticket was not judged. ${ticket.error}`),
    scores.length > 0 && make("p", {class: "note"}, `Scores out of 100${ticket.judge ? `, by ${ticket.judge}` : ""}: ${scores.join(" · ")}`),
    reasons.length > 0 && make("ul", {class: "note reasons"}, reasons),
    ticket.milestones && make("p", {class: "note outcome"}, outcome(ticket.milestones)),
    ticket.truncated && make("p", {class: "note"}, "The trained model read only the start of a long turn."),
    ticket.turns.map((turn, number) => turnBox(ticket, turn, number)),
    hasText && !bare && make("fieldset", {class: "rating"},
      make("legend", {class: "note"}, `Your rating of this conversation, from ${low} (worst) to ${high} (best)`), buttons)));
}

function draw() {
  const all = matching(), shown = all.slice(0, printing ? PRINTED_ROWS : bare ? all.length : limit);
  $("tickets").tBodies[0].replaceChildren(
    ...shown.flatMap(ticket => printing || opened.has(ticket) ? [row(ticket), conversation(ticket)] : [row(ticket)]));
  const count = number => number.toLocaleString("en");
  $("status").textContent = !all.length ? "No ticket matches." :
    `Showing ${count(shown.length)} of ${count(all.length)} tickets${all.length < tickets.length ? " that match" : ""}. ` +
    (!printing ? "Choose one to read it." : shown.length < all.length ? "Filter the page to print others." : "");
  $("more").hidden = shown.length === all.length;
  const rated = tickets.filter(ticket => ratings.has(ticket.key)).length;
  $("download").hidden = !rated;
  $("download").textContent = `Download ${rated} rating${rated === 1 ? "" : "s"}`;
  for (const tile of document.querySelectorAll(".tile")) tile.setAttribute("aria-pressed", tile.dataset.show === $("show").value);
}

function choose(choices) {
  for (const [id, value] of Object.entries(choices)) $(id).value = value;
  limit = FIRST_ROWS;
  draw();
}

function drawGroups() {
  const column = Number($("by").value), name = data.groupings[column];
  const members = Map.groupBy(tickets.filter(ticket => !ticket.error), ticket => valueIn(ticket, name));
  const tests = [["Need a look", ticket => ticket.look], ...checks.map((_, index) => filters[`check:${index}`])];
  $("groups").tHead.replaceChildren(make("tr", {}, [name, "Tickets", ...tests.map(([title]) => title)].map(title => make("th", {scope: "col"}, title))));
  $("groups").tBodies[0].replaceChildren(...groupValues[column].flatMap((value, index) => {
    const group = members.get(value);
    if (!group) return [];
    const onclick = () => { choose({group: `${column}:${index}`}); $("group").focus(); };
    return make("tr", {}, make("th", {scope: "row"}, make("button", {class: "link", onclick}, value || "(blank)")),
      make("td", {}, group.length),
      tests.map(([, test], place) => {
        const judged = place ? group.filter(ticket => ticket.checks[place - 1]) : group;
        const share = judged.filter(test).length / judged.length;
        return judged.length ? make("td", {}, `${Math.round(100 * share)}%`, meter(share)) : make("td", {});
      }));
  }));
}

function start() {
  tickets.forEach((ticket, place) => Object.assign(ticket, {place, key: keyOf(ticket), toRate: tickets.length + place}));
  data.to_rate.forEach((place, order) => tickets[place].toRate = order);
  syncRatings();
  for (const [id, choices] of Object.entries({show: filters, group: groupFilters, sort: sorts})) {
    $(id).append(...Object.entries(choices).map(([value, [title]]) => make("option", {value}, title)));
    $(id).onchange = () => choose({});
  }
  $("group").parentNode.hidden = !data.groupings.length;
  const heading = (title, name) => make("th", {scope: "col", class: name}, title);
  $("tickets").tHead.append(make("tr", {}, heading("Ticket", "ticket"), hasRisk && heading("Risk", "score"),
    criteria.length > 0 && heading("Predicted rating", "score"), heading(hasRisk ? "Why" : "Opens with", ""),
    heading([about, sorts.newest && "date"].filter(Boolean).join(" · "), "about")));
  $("search").oninput = () => choose({});
  $("more").onclick = () => {
    const next = matching()[limit];
    limit += MORE_ROWS;
    draw();
    $(`open-${next.place}`).focus();
  };
  $("rate").hidden = !hasText;
  $("rate").onclick = () => {
    $("how-to-rate").hidden = false;
    choose({search: "", show: "all", group: "all", sort: "toRate"});
    openNextToRate();
  };
  $("download").onclick = download;
  for (const tile of document.querySelectorAll(".tile")) {
    tile.onclick = () => choose({show: $("show").value === tile.dataset.show ? "all" : tile.dataset.show});
  }
  if (!bare && data.groupings.length) {
    $("by").append(...data.groupings.map((name, value) => make("option", {value}, name)));
    $("by").onchange = drawGroups;
    drawGroups();
  }
  const print = on => { printing = on; draw(); };
  onbeforeprint = () => print(true);
  onafterprint = () => print(false);
  matchMedia("print").onchange = event => print(event.matches);
  draw();
}

start();
