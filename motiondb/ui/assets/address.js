// The address holds the app's state: every control changes the address, and `render` follows it.

const QUERY = ["text", "like", "file", "frames", "mirror", "within", "k"];
const OPEN = ["clip", "range", "mirrored"];
const FILTERS = ["where", "label", "unlabelled"];

const state = () => new URLSearchParams(location.search);
const without = (keys) => Object.fromEntries(keys.map((key) => [key, null]));
const rangeOf = (text) => text?.split(":").map(Number);

// The address with some values changed. A list is several values, and a false one is none.
function address(changes) {
  const params = state();
  for (const [key, value] of Object.entries(changes)) {
    params.delete(key);
    for (const each of [value].flat()) if (each) params.append(key, each === true ? "1" : each);
  }
  return `./${params.size ? "?" : ""}${params}`;
}

const listed = (changes) => address({ ...without([...OPEN, "view", "group", "k"]), ...changes });

function similarTo({ name, frames }, part = state().get("part")) {
  const within = Boolean(frames) || state().has("within");
  return listed({ text: null, file: null, like: name, frames: frames?.join(":"), part, within });
}

function remember() {
  if (document.body.ariaBusy) return; // the remembered place has yet to be restored
  if ($("#library").hidden || listing.params !== `${state()}`) return;
  const focus = $("#grid").contains(document.activeElement) && grid.indexOf(document.activeElement);
  history.replaceState({ position: grid.position, focus }, "");
}

function go(to, { keepPlace = false } = {}) {
  remember();
  history.pushState({ inApp: true, position: keepPlace ? grid.position : undefined }, "", to);
  render();
}

const changed = ({ target }) =>
  address({ group: null, [target.name]: target.checked ?? target.value });

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href]");
  if (!link || modified(event) || event.shiftKey) return;
  event.preventDefault();
  if (link.id === "back" && history.state?.inApp) history.back();
  else go(link.href, { keepPlace: link.id === "more" });
});
addEventListener("popstate", render);
addEventListener("scroll", settled(remember), { passive: true });
