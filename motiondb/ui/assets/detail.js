// One clip, or a comparison: the same markup and player as in a saved page.

let opened = null; // the clip on show, and its `player`

async function showDetail(params, signal) {
  const comparing = params.get("view") === "compare";
  $("#for-clip").hidden = comparing;
  $("#for-comparison").hidden = !comparing;
  $("#back").href = address({ ...without(OPEN), view: comparing ? null : params.get("view") });
  opened = { name: params.get("clip"), frames: rangeOf(params.get("range")) };
  showClipActions();
  say($("#detail-warning"), null);
  scrollTo(0, 0);
  const page = await attempt(
    () => ask("page", { params, signal }),
    (text) => say($("#detail-warning"), text),
  );
  if (!page || signal.aborted) return;
  $("#page").innerHTML = page.body; // The server has escaped all that users wrote.
  opened.label = page.label;
  if (!$("#for-comparison").contains(document.activeElement))
    $("#page").focus({ preventScroll: true });
  if (!filters) loadFilters();
  if (!page.data) return;
  opened.player = new Player($("#page"), page.data);
  if (!comparing && opened.frames?.every(Number.isInteger)) opened.player.frames = opened.frames;
}

function showClipActions() {
  const params = state();
  $("#similar").href = similarTo(opened, $("#similar-part").value);
  $("#similar").textContent = opened.frames ? "More like this range" : "More like this";
  $("#versus").hidden = !params.has("like") && !params.has("file");
  $("#versus").href = address({ view: "compare", range: opened.frames?.join(":") });
}

$("#for-comparison").addEventListener("change", (event) => {
  history.replaceState(history.state, "", changed(event)); // so that Back leaves the comparison
  render();
});

onClick("#label-clip", () => labelClips([opened], labelsChanged));
onClick("#export-clip", () => exportClips([{ ...opened, mirrored: state().has("mirrored") }]));

const keepRange = settled(() => {
  if (opened) history.replaceState(history.state, "", address({ range: opened.frames?.join(":") }));
});
$("#page").addEventListener("range", () => {
  if (state().get("view") === "compare") return;
  opened.frames = opened.player.frames;
  showClipActions();
  keepRange();
});
$("#similar-part").addEventListener("change", showClipActions);
