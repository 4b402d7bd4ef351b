// Selecting clips in the grid, and acting on them.

const selection = new Map(); // by `keyOf`
let lastPicked = null; // the index that a click with Shift selects from

function select(items) {
  selection.clear();
  for (const item of items) selection.set(keyOf(item), item);
  lastPicked = null;
  showSelection();
}

function showSelection() {
  $("#selection").hidden = !selection.size || $("#library").hidden;
  $("#selection b").textContent = `${selection.size.toLocaleString("en")} selected`;
  $("#compare").disabled = selection.size !== 2;
  for (const [index, tile] of grid.tiles) {
    $("input", tile).checked = selection.has(keyOf(grid.items[index]));
  }
}

// The grid's items from one index to another. For those not yet fetched, the name is enough.
async function itemsBetween(from, to) {
  const items = Array.from(grid.items.slice(from, to));
  if (items.every(Boolean)) return items;
  const { names } = await ask("names", { params: listing.params });
  return items.map((item, n) => item ?? { name: names[from + n] }).filter(({ name }) => name);
}

async function pick(index, extend) {
  const on = !selection.has(keyOf(grid.items[index]));
  const other = extend ? (lastPicked ?? index) : index;
  lastPicked = index;
  for (const item of await itemsBetween(Math.min(index, other), Math.max(index, other) + 1)) {
    if (on) selection.set(keyOf(item), item);
    else selection.delete(keyOf(item));
  }
  showSelection();
}

function labelsChanged() {
  remember();
  select([]);
  loadFilters();
  render();
}

$("#grid").addEventListener("click", (event) => {
  if (event.target.matches("input"))
    attempt(() => pick(grid.indexOf(event.target), event.shiftKey), notify);
});
$("#grid").addEventListener("keydown", (event) => {
  const index = grid.indexOf(event.target);
  if (modified(event) || grid.items[index].group) return;
  if (event.key.toLowerCase() === "m") go(similarTo(grid.items[index]));
  else if (event.key === " " && event.target.matches("a"))
    attempt(() => pick(index, event.shiftKey), notify);
  else return;
  event.preventDefault();
});

onClick("#select-all", async () => select(await itemsBetween(0, listing.total)));
onClick("#select-likely", () => select(listing.tiles.filter((item) => item.likely)));
onClick("#deselect", () => select([]));
onClick("#label", () => labelClips([...selection.values()], labelsChanged));
onClick("#export", () => exportClips([...selection.values()]));
onClick("#compare", () => {
  const [a, b] = selection.values();
  const pair = {
    like: a.name,
    frames: a.frames?.join(":"),
    clip: b.name,
    range: b.frames?.join(":"),
  };
  go(listed({ ...without(QUERY), view: "compare", ...pair }));
});
