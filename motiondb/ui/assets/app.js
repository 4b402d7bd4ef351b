// The top bar, and the start of the app. The server joins the scripts, with this one last.

let rendering = new AbortController();

async function render() {
  rendering.abort();
  const { signal } = (rendering = new AbortController());
  const params = state();
  const detailed = params.has("clip");
  opened?.player?.close();
  opened = null;
  $("#page").replaceChildren();
  $("#library").hidden = detailed;
  $("#detail").hidden = !detailed;
  $("#words input").value = params.get("text") ?? "";
  const overview = params.get("view") === "overview";
  $("#to-clips").href = listed(without([...QUERY, "part"]));
  $("#to-overview").href = listed({ ...without(QUERY), view: "overview" });
  $("#to-clips").ariaCurrent = overview || detailed ? null : "page";
  $("#to-overview").ariaCurrent = overview && !detailed ? "page" : null;
  for (const select of document.querySelectorAll(".parts")) select.value = params.get("part") ?? "";
  for (const box of document.querySelectorAll("#options input, #for-comparison input")) {
    box.checked = params.has(box.name);
  }
  document.body.ariaBusy = "true";
  previews.held = true;
  const slow = setTimeout(() => signal.aborted || $("#grid").classList.add("stale"), 400);
  showSelection();
  await (detailed ? showDetail(params, signal) : showLibrary(params, signal));
  clearTimeout(slow);
  if (signal.aborted) return;
  document.body.ariaBusy = null;
  $("#grid").classList.remove("stale");
  previews.held = false;
  previews.refresh();
  document.title = `${$(detailed ? "#page h1" : "#title")?.textContent ?? settings.store} \u00b7 motiondb`;
}

function searchByFile(files) {
  if (!files.length) return;
  readFiles([...files], settings.maxUpload, (file) => go(listed({ ...without(QUERY), file })));
}

onSubmit("#words", ({ value }) => {
  go(listed({ ...without([...QUERY, "part"]), text: value.trim(), within: state().has("within") }));
});
document.addEventListener("keydown", (event) => {
  if (typing(event) || modified(event)) return;
  if (event.key === "Escape" && !opened) select([]);
  if (event.key !== "/") return;
  event.preventDefault();
  $("#words input").select();
  $("#words input").focus();
});

onClick(".save", () => download("page.html", { params: state() }));
onClick("#choose", () => $("#files").click());
$("#files").addEventListener("change", ({ target }) => {
  searchByFile(target.files);
  target.value = "";
});
addEventListener("dragover", (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  $("#drop").hidden = false;
});
$("#drop").addEventListener("dragleave", () => ($("#drop").hidden = true));
addEventListener("drop", (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  $("#drop").hidden = true;
  $("dialog[open]")?.close();
  searchByFile(event.dataTransfer.files);
});

history.scrollRestoration = "manual";
$("#filters").open = matchMedia("(min-width: 861px)").matches;
play(previews.playing);
render();
