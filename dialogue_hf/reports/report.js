// Users' text reaches the page only as text nodes, through `make`.
const data = JSON.parse(document.getElementById("data").textContent);
const {tickets, checks, criteria} = data;
const $ = id => document.getElementById(id);
const FIRST_ROWS = 10, MORE_ROWS = 50, PRINTED_ROWS = 1000;
const bare = "bare" in document.body.dataset;
const hasText = tickets.some(ticket => ticket.turns.some(turn => turn.text));
const hasRisk = data.has_risk;
const groupNames = data.groupings.map(grouping => grouping.name), about = groupNames[0];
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
const percent = share => Math.round(100 * share), count = number => number.toLocaleString("en");
const meter = share => make("i", {class: "meter", style: `width:${100 * share}%`});
// A check is [score, turn, reason], or null where the ticket was not given it.
const scoreOf = (ticket, index) => ticket.checks[index]?.[0] ?? -1;
const isFound = (ticket, index) => scoreOf(ticket, index) >= data.found;
const found = ticket => checks.map((_, index) => index).filter(index => isFound(ticket, index));
const chip = index => make("span", {class: checks[index].bad ? "chip bad" : "chip", title: checks[index].meaning}, checks[index].title);
const valueIn = (ticket, name) => Object.prototype.hasOwnProperty.call(ticket.groups, name) ? ticket.groups[name] : "";
const inOrder = (a, b) => a.localeCompare(b, undefined, {numeric: true});

// Each choice of the three menus: its name, and its test or its order.
const filters = {all: ["All tickets", () => true]}, groupFilters = {all: ["All", () => true, data.tallies]};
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
data.groupings.forEach(({name, groups}, column) => {
  groups.sort(([one], [other]) => inOrder(one, other));
  groups.forEach(([value, tallies], index) => {
    groupFilters[`${column}:${index}`] = [`${name}: ${value || "(blank)"}`, ticket => valueIn(ticket, name) === value, tallies];
  });
});

function matching() {
  const chosen = searched(tickets.filter(filters[$("show").value][1]).filter(groupFilters[$("group").value][1]));
  const exact = new Set(chosen.filter(isSearchedId));
  return chosen.sort((a, b) => exact.has(b) - exact.has(a) || sorts[$("sort").value][1](a, b));
}

const aboutText = ticket => [about && valueIn(ticket, about), ticket.date].filter(Boolean).join(" · ");

function reason(ticket) {
  const chosen = $("show").value.startsWith("check:") ? [Number($("show").value.slice(6))] : [];
  const all = found(ticket);
  // A later check is more particular than the first, so its turn is the better quotation.
  const quoted = [...chosen, ...[...all].reverse()].map(index => ticket.checks[index]?.[1]).find(turn => turn != null);
  const unexplained = ticket.look && !all.length && (ticket.risk >= data.found ? "Several weak signs" : "Low predicted rating");
  const stated = ticket.error ?? [...chosen, ...all].map(index => ticket.checks[index]?.[2]).find(Boolean);
  const turn = ticket.turns[quoted] ?? ticket.turns.find(turn => turn.side === "customer");
  return [
    ticket.error && make("span", {class: "chip bad"}, "Not judged"),
    ...all.map(chip),
    unexplained && make("span", {class: "chip bad"}, unexplained),
    ratings.has(ticket.key) && make("span", {class: "chip"}, `You rated ${ratings.get(ticket.key)}`),
    stated && make("span", {class: "quote stated", dir: "auto"}, stated),
    matchIn(ticket) ?? (turn?.text && make("span", {class: "quote", dir: "auto"}, `${turn.side === "helpdesk" ? "Agent: " : ""}“${turn.text.slice(0, 300)}”`)),
    make("small", {class: "narrow"}, aboutText(ticket)),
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
    make("th", {scope: "row"}, make("button", open, marked(ticket.id))),
    hasRisk && make("td", {class: ticket.risk >= data.found ? "bad" : ""}, ticket.risk == null ? "–" : [points(ticket.risk), meter(ticket.risk)]),
    criteria.length > 0 && make("td", {class: "predicted"}, ticket.quality.map((value, index) =>
      make("div", {}, `${criteria.length > 1 ? criteria[index].name + " " : ""}${value.toFixed(2)}`))),
    make("td", {}, reason(ticket)),
    make("td", {class: "about note"}, aboutText(ticket)));
}

function stepList(turn, after) {
  const steps = (turn.steps ?? []).filter(step => Boolean(step.after) === after);
  const calls = steps.filter(step => step.type === "call").length, errors = steps.filter(step => step.error).length;
  const title = step => `${step.type === "call" ? "Calls" : step.error ? "Error from" : "Result of"} ${step.name || "a tool"} `;
  return steps.length > 0 && make("details", {class: "steps"},
    make("summary", {class: errors ? "bad" : ""}, calls ? `${calls} tool call${calls === 1 ? "" : "s"}` : "Tool results", errors ? `, ${errors} failed` : ""),
    steps.map(step => make("div", {}, make("b", {class: step.error ? "bad" : ""}, title(step)), make("code", {}, marked(step.text)))));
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
    stepList(turn, false),
    make("p", {dir: "auto"}, marked(turn.text)),
    stepList(turn, true),
    turn.labels && make("small", {class: "probabilities"},
      turn.labels.map(([label, p]) => `${label}: ${Math.round(100 * p)}% likely`).join(" · ")));
}

// The row above already gives the date, and one file's name stands at the top of the page.
const isFact = name => name !== "Week of" && name !== "Day" && (name !== "File" || groupNames.includes(name));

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

function drawStatus(all, shown) {
  const hidden = terms.length ? searched(tickets).length - all.length : 0;
  const text = !all.length ? "No ticket matches. " :
    `Showing ${count(shown.length)} of ${count(all.length)} tickets${all.length < tickets.length ? " that match" : ""}. ` +
    (!printing ? "Choose one to read it. " : shown.length < all.length ? "Filter the page to print others. " : "");
  const clear = make("button", {class: "link", onclick: () => choose({show: "all", group: "all"})}, "Clear the filters");
  $("status").replaceChildren(text, ...hidden ? [`The filters hide ${count(hidden)} that the search finds. `, clear] : []);
}

function draw() {
  readSearch();
  const all = matching(), shown = all.slice(0, printing ? PRINTED_ROWS : bare ? all.length : limit);
  $("tickets").tBodies[0].replaceChildren(
    ...shown.flatMap(ticket => printing || opened.has(ticket) ? [row(ticket), conversation(ticket)] : [row(ticket)]));
  $("more").hidden = shown.length === all.length;
  drawStatus(all, shown);
  drawRatingBar();
  drawTiles();
  for (const button of document.querySelectorAll("[data-topic]")) button.setAttribute("aria-pressed", topicGroup(button) === $("group").value);
}

function choose(choices) {
  for (const [id, value] of Object.entries(choices)) $(id).value = value;
  limit = FIRST_ROWS;
  draw();
}

function topicGroup(button) {
  const column = groupNames.indexOf(data.topic);
  return `${column}:${data.groupings[column].groups.findIndex(([value]) => value === button.dataset.topic)}`;
}

function startTopics() {
  for (const button of document.querySelectorAll("[data-topic]")) button.onclick = () => {
    choose({group: $("group").value === topicGroup(button) ? "all" : topicGroup(button)});
    $("status").scrollIntoView({block: "center"});
  };
  for (const button of document.querySelectorAll("[data-line]")) button.onclick = () => {
    const ticket = tickets.find(ticket => ticket.line === Number(button.dataset.line));
    opened.add(ticket);
    choose({search: `"${ticket.id}"`, show: "all", group: "all"});
    $(`open-${ticket.place}`)?.focus();
    $("status").scrollIntoView();
  };
  $("all-topics")?.addEventListener("click", event => {
    for (const entry of $("topics").querySelectorAll("li")) entry.hidden = false;
    event.target.remove();
  });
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
    choose({search: "", show: "all", group: "all", sort: "toRate"});
    openNextToRate();
  };
  $("download").onclick = download;
  for (const tile of document.querySelectorAll(".tile")) {
    tile.onclick = () => choose({show: $("show").value === tile.dataset.show ? "all" : tile.dataset.show});
  }
  if (!bare && data.groupings.length) {
    $("by").append(...groupNames.map((name, value) => make("option", {value}, name)));
    $("by").onchange = drawRates;
    drawRates();
  }
  // The second click of a double click would land on another rating, or on the next ticket.
  addEventListener("click", event => { if (event.detail > 1 && event.target.closest("#tickets, #rating-bar, .actions")) event.stopPropagation(); }, true);
  addEventListener("storage", () => { syncRatings(); draw(); });
  startTopics();
  const print = on => { printing = on; draw(); };
  onbeforeprint = () => print(true);
  onafterprint = () => print(false);
  matchMedia("print").onchange = event => print(event.matches);
  draw();
  $("no-script").remove();
}

start();
