// The tiles and the table of rates. Their tallies are [found, judged] of all tickets, also of those not in the page.
const FEWEST_TO_RANK = 10;
let sortedBy = 0, reversed = false;  // a column of the table

function wilson([found, judged]) {
  const z = 1.96, share = found / judged, centre = share + z * z / (2 * judged), scale = 1 + z * z / judged;
  const half = z * Math.sqrt(share * (1 - share) / judged + z * z / (4 * judged * judged));
  return [Math.max(0, centre - half) / scale, (centre + half) / scale];
}

function drawTiles() {
  const [title, , tallies] = groupFilters[$("group").value];
  document.querySelectorAll(".tile").forEach((tile, index) => {
    const [found, judged] = tallies[index + 1];
    tile.querySelector("b").textContent = count(found);
    tile.querySelector("small").textContent = `${percent(found / (judged || 1))}%${judged < data.total ? ` of ${count(judged)}` : ""}`;
    tile.setAttribute("aria-pressed", tile.dataset.show === $("show").value);
  });
  if (!$("tiles-about")) return;
  $("tiles-about").hidden = $("group").value === "all";
  $("tiles-about").textContent = `${title}. ${count(tallies[0][0])} of its ${count(tallies[0][1])} tickets need a look.`;
}

function rateCell(tally) {
  if (!tally[1]) return make("td", {});
  const share = tally[0] / tally[1], [low, high] = wilson(tally).map(percent);
  return make("td", {class: tally[1] < FEWEST_TO_RANK ? "few" : ""}, `${percent(share)}% `, make("small", {}, `(${low}–${high})`), meter(share));
}

function byColumn(a, b) {
  const sign = reversed ? -1 : 1;
  if (sortedBy < 2) return sign * (sortedBy ? b.tallies[0][1] - a.tallies[0][1] : inOrder(a.value, b.value));
  const [one, other] = [a, b].map(group => group.tallies[sortedBy - 2]);
  const isFew = tally => tally[1] < FEWEST_TO_RANK, end = tally => tally[1] ? wilson(tally)[Number(reversed)] : 0;
  return isFew(one) - isFew(other) || sign * (end(other) - end(one));
}

function drawRates() {
  const column = Number($("by").value), {name, groups} = data.groupings[column];
  const heading = (title, place) => {
    const onclick = () => {
      reversed = sortedBy === place && !reversed;
      sortedBy = place;
      drawRates();
      $("groups").tHead.querySelectorAll("button")[place].focus();
    };
    const order = place !== sortedBy ? "none" : reversed === place > 0 ? "ascending" : "descending";
    return make("th", {scope: "col", "aria-sort": order}, make("button", {class: "link", onclick}, title));
  };
  $("groups").tHead.replaceChildren(make("tr", {}, [name, "Tickets", "Need a look", ...checks.map(check => check.title)].map(heading)));
  const rows = groups.map(([value, tallies], index) => ({value, tallies, index})).filter(group => group.tallies[0][1]);
  $("groups").tBodies[0].replaceChildren(...rows.sort(byColumn).map(({value, tallies, index}) => {
    const onclick = () => { choose({group: `${column}:${index}`}); $("group").focus(); };
    return make("tr", {}, make("th", {scope: "row"}, make("button", {class: "link", onclick}, value || "(blank)")),
      make("td", {}, count(tallies[0][1])), tallies.map(rateCell));
  }));
}
