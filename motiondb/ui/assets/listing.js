// The grid of clips, hits or groups, with its heading and its query.

const previews = new Previews(settings.skeleton, notify);
const grid = new Grid($("#grid"), {
  make: makeTile,
  drop: (tile) => previews.remove($("canvas", tile)),
  moved: () => previews.refresh(),
});

let listing = {}; // the server's answer, with the `params` that it is for

async function showLibrary(params, signal) {
  const overview = params.get("view") === "overview";
  const example = !overview && (params.has("like") || params.has("file"));
  const searches = example || (!overview && params.has("text"));
  $("#part").hidden = !example && !overview;
  $("#mirror").hidden = !example;
  $("#within").hidden = !searches;
  $("#query").hidden = !example;
  showChips(params);
  showFilters();
  if (overview) {
    $("#title").textContent = "Overview";
    $("#subtitle").textContent = "Grouping the clips, which takes a while in a large store\u2026";
  }

  const refused = (warning) => ({ title: "Nothing to show", warning, total: 0, tiles: [] });
  let answer;
  await attempt(
    async () => (answer = await ask("listing", { params, signal })),
    (text) => (answer = refused(text)),
  );
  if (signal.aborted) return;
  const question = (text) => `${text}`.replace(/&?\bk=\d+/, "");
  if (question(listing.params) !== question(params)) select([]);
  listing = { ...answer, params: `${params}` };
  $("#title").textContent = listing.title;
  $("#subtitle").textContent = listing.subtitle ?? "";
  say($("#warning"), listing.warning);
  const groups = overview && !params.has("group");
  $("#select-all").hidden = groups || !listing.total;
  const likely = listing.tiles.filter((item) => item.likely).length;
  $("#select-likely").hidden = !likely || likely === listing.total;
  $("#heading .save").hidden = !(groups || searches) || !listing.total;
  Object.assign($("#more"), { hidden: !listing.more, href: address({ k: listing.more }) });
  $("#grid").classList.toggle(
    "explained",
    listing.tiles.some(({ why }) => why),
  );
  showQuery(example && params);

  const more = async (offset) => {
    const page = () => ask("listing", { params: `${params}&offset=${offset}`, signal });
    return (await attempt(page, notify))?.tiles;
  };
  const hadFocus = $("#grid").contains(document.activeElement);
  const { position, focus } = history.state ?? {};
  if (position === undefined) scrollTo(0, 0);
  grid.show(listing.total, listing.tiles, more);
  if (position !== undefined) grid.position = position;
  if (Number.isInteger(focus)) grid.focus(focus, { scroll: false });
  else if (hadFocus) grid.focus(0, { scroll: false });
  if (!filters) loadFilters();
}

function showQuery(params) {
  const canvas = $("#query canvas");
  previews.remove(canvas);
  if (!params) return;
  surface(canvas);
  const [name, upload] = [params.get("like") ?? undefined, params.get("file") ?? undefined];
  const link = $("#query-name");
  link.textContent = name ?? "";
  if (upload) link.removeAttribute("href");
  else link.href = address({ clip: name, range: params.get("frames") });
  $("#query-facts").textContent = params.has("frames") ? `frames ${params.get("frames")}` : "";
  $("#query-close").href = listed(without([...QUERY, "part"]));
  const source = { name, upload, frames: rangeOf(params.get("frames")) };
  previews.add(canvas, source, listing.lit, (answer) => (link.textContent = answer.name ?? ""));
}

const ruler = document.createElement("canvas").getContext("2d");
const otherSide = (joint) =>
  joint.replace(/^(left|right)/, (side) => (side === "left" ? "right" : "left"));

// `text` as one or two lines that pass `fits`: split between words, or else without its middle.
function lines(text, fits) {
  if (fits(text)) return [text];
  const breaks = [...text.matchAll(/[/_ -]+|[a-z](?=[A-Z])/g)].map((m) => m.index + m[0].length);
  const halves = (at) => [text.slice(0, at), text.slice(at)];
  const split = [...breaks, text.lastIndexOf("/") + 1].map(halves).findLast((x) => x.every(fits));
  if (split) return split;
  const letters = [...text];
  const head = letters.findIndex((_, n) => !fits(letters.slice(0, n + 1).join("")));
  const rest = letters.slice(head);
  if (fits(rest.join(""))) return [letters.slice(0, head).join(""), rest.join("")];
  const last = rest.findLastIndex((_, n) => !fits(`\u2026${rest.slice(n).join("")}`));
  return [letters.slice(0, head).join(""), `\u2026${rest.slice(last + 1).join("")}`];
}

function makeTile(item, width) {
  const tile = $("#tile").content.firstElementChild.cloneNode(true);
  const [link, box, title] = [$(".open", tile), $("input", tile), item.title ?? item.name];
  ruler.font = "bold 12.5px system-ui, sans-serif";
  for (const line of lines(title, (text) => ruler.measureText(text).width <= width - 22)) {
    element("span", $("b", tile)).textContent = line;
  }
  say($(".tag", tile), item.label);
  $(".tag + span", tile).textContent = item.facts;
  say($(".why", tile), item.why);
  say($(".badge", tile), item.badge);
  $(".badge", tile).classList.toggle("likely", Boolean(item.likely));
  link.title = [title, item.label, item.facts, item.why].filter(Boolean).join("\n");
  link.ariaLabel = [link.title, item.badge].filter(Boolean).join("\n");
  if (item.frames) {
    const [start, stop] = item.frames.map((frame) => (100 * frame) / item.length);
    $(".place", tile).hidden = false;
    Object.assign($(".place span", tile).style, {
      marginLeft: `${start}%`,
      width: `${stop - start}%`,
    });
  }
  if (item.group) {
    link.href = address({ group: item.group });
    $(".pick", tile).hidden = $(".like", tile).hidden = true;
  } else {
    link.href = address({
      clip: item.name,
      range: item.frames?.join(":"),
      mirrored: item.mirrored,
    });
    $(".like", tile).href = similarTo(item);
    box.ariaLabel = `Select ${item.name}`;
    box.checked = selection.has(keyOf(item));
  }
  previews.add($("canvas", tile), item, item.mirrored ? listing.lit?.map(otherSide) : listing.lit);
  return tile;
}

$("#options").addEventListener("change", (event) => go(changed(event)));

function play(on) {
  previews.playing = on;
  $("#pause").textContent = on ? "Pause" : "Play";
  previews.refresh();
}

onClick("#pause", () => play(!previews.playing));
$("#angle").addEventListener("change", ({ target }) => {
  previews.view = target.value;
  previews.refresh();
});
