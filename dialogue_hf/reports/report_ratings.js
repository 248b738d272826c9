"use strict";
// Ratings are kept by a hash of the ticket, so that they carry over to a later report that holds it too.
const ratings = new Map(), unsaved = new Map();  // in the second, `undefined` is a rating that was taken back
const DOUBLE_CLICK_MS = 500;
let lastRated = -Infinity;

function keyOf(ticket) {
  let hash = 0;
  for (const character of ticket.turns[0]?.text.slice(0, 200) ?? "") hash = (hash * 31 + character.codePointAt(0)) | 0;
  return `${ticket.id} ${hash}`;
}

// Take in what other tabs have stored, and store what this one has changed.
function syncRatings() {
  const store = `dialogue-hf ratings ${data.scale}`;
  const apply = entries => { for (const [key, value] of entries) value === undefined ? ratings.delete(key) : ratings.set(key, value); };
  try {
    const stored = JSON.parse(localStorage.getItem(store) ?? "[]");
    ratings.clear();
    apply([...stored, ...unsaved]);
    if (unsaved.size) localStorage.setItem(store, JSON.stringify([...ratings]));
    unsaved.clear();
  } catch {
    apply(unsaved);
    $("storage").textContent = "This browser does not keep them: download them before you close the page.";
  }
}

function rate(ticket, value) {
  const undo = ratings.get(ticket.key) === value;
  if (undo && performance.now() - lastRated < DOUBLE_CLICK_MS) return;  // a tap may not be counted as a second click
  lastRated = performance.now();
  unsaved.set(ticket.key, undo ? undefined : value);
  syncRatings();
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

function drawRatingBar() {
  const rated = tickets.filter(ticket => ratings.has(ticket.key)).length;
  $("rating-bar").hidden = bare || !(rated || $("sort").value === "toRate");
  $("download").disabled = !rated;
  $("download").textContent = `Download ${rated} rating${rated === 1 ? "" : "s"}`;
}

function download() {
  syncRatings();
  const rated = tickets.filter(ticket => ratings.has(ticket.key));
  const lines = rated.map(ticket => JSON.stringify({
    id: rated.some(other => other !== ticket && other.id === ticket.id) ? `${ticket.id} (${ticket.place})` : ticket.id,
    rating: ratings.get(ticket.key),
    turns: ticket.turns.map(turn => ({sender: turn.side, utterances: [turn.text]})),
  }) + "\n");
  make("a", {href: URL.createObjectURL(new Blob(lines, {type: "application/jsonl"})), download: "ratings.jsonl"}).click();
}
