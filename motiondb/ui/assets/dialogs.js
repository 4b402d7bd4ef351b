// Labelling, exporting, and reading a file.

// Shows a dialog until `submit(fields)` succeeds. A refusal is shown in it, to be put right.
function converse(dialog, title, submit, warning) {
  const form = $("form", dialog);
  $("h2", form).textContent = title;
  say($(".warning", form), warning);
  $("[type=button]", form).onclick = () => dialog.close();
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (form.ariaBusy) return;
    form.ariaBusy = "true";
    const work = () => submit(new FormData(form)).then(() => dialog.close());
    await attempt(work, (text) => say($(".warning", form), text)).finally(
      () => (form.ariaBusy = null),
    );
  };
  dialog.showModal();
}

// A line at the foot of the window. One that can be undone stays until it is dismissed.
function notify(text, undo) {
  const notice = $("#notice");
  clearTimeout(notify.timer);
  $("span", notice).textContent = text ?? "";
  notice.hidden = !text;
  $("#undo").hidden = !undo;
  $("#undo").onclick = () => attempt(undo, notify);
  if (!undo) notify.timer = setTimeout(() => (notice.hidden = true), 8000);
}

onClick("#dismiss", () => notify(null));

// `changed` is called after the labels change, and again if that is undone.
function labelClips(clips, changed) {
  const names = [...new Set(clips.map(({ name }) => name))];
  const labels = new Set(clips.map(({ label }) => label));
  const input = $("#labelling input");
  input.value = labels.size === 1 ? (clips[0].label ?? "") : "";
  const these = counted(names.length, "clip");
  converse($("#labelling"), `Label ${these}`, async (fields) => {
    const label = fields.get("label").trim() || null;
    const { undo } = await ask("label", { body: { names, label } });
    notify(label ? `Labelled ${these} \u201c${label}\u201d.` : `Unlabelled ${these}.`, async () => {
      for (const body of undo) await ask("label", { body });
      notify("The labels are as they were.");
      changed();
    });
    changed();
  });
  input.select();
}

function exportClips(clips) {
  const body = clips.map((clip) => ({ ...sourceOf(clip), mirrored: clip.mirrored }));
  converse($("#exporting"), `Export ${counted(clips.length, "clip")}`, (fields) =>
    download("export", { params: new URLSearchParams(fields), body }),
  );
}

// `use` gets the key under which the server holds the motion.
async function readFiles(files, limit, use) {
  const dialog = $("#reading");
  const tooLarge = (all) => all.reduce((sum, file) => sum + file.size + 1000, 0) >= limit;
  const upload = async (fields) => {
    for (const file of files) fields.append("files", file);
    if (tooLarge(fields.getAll("files"))) {
      throw new Refusal(`The app takes up to ${limit / 1e6} MB. Use \`motiondb search\` instead.`);
    }
    use((await ask("upload", { body: fields })).upload);
  };
  notify(`Reading ${files[0].name}\u2026`);
  await attempt(
    () => upload(new FormData()),
    (text) => {
      $("form", dialog).reset();
      $("fieldset", dialog).hidden = $(".primary", dialog).hidden = tooLarge(files);
      converse(dialog, "This file cannot be used", upload, text);
    },
  );
  notify(null);
}
