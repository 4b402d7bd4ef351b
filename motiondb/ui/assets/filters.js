// The filters beside the grid, and the chips that show which apply.

let filters = null;

function showChips(params) {
  $("#chips").replaceChildren();
  const chip = (text, changes) => {
    const link = element("a", $("#chips"));
    Object.assign(link, { href: address(changes), className: "chip", textContent: text });
    link.title = link.ariaLabel = `Remove ${text}`;
  };
  if (params.has("group")) chip("one group of the overview", { group: null });
  for (const key of FILTERS) {
    for (const value of params.getAll(key)) {
      const text = { where: value, label: `label: ${value}`, unlabelled: "unlabelled" }[key];
      chip(text, { group: null, [key]: params.getAll(key).filter((other) => other !== value) });
    }
  }
}

function suggest(datalist, values) {
  datalist.replaceChildren(...values.map((value) => new Option("", value)));
}

async function loadFilters() {
  filters = (await attempt(() => ask("filters"), notify)) ?? null;
  if (!filters) return;
  const list = $("#labels");
  list.replaceChildren();
  const row = (name, value, text, count) => {
    const label = element("label", list);
    Object.assign(element("input", label), { type: "checkbox", name, value });
    Object.assign(element("span", label), { textContent: text, title: text });
    element("small", label).textContent = count.toLocaleString("en");
  };
  if (filters.unlabelled) row("unlabelled", "1", "Unlabelled", filters.unlabelled);
  for (const [label, count] of filters.labels) row("label", label, label, count);
  if (filters.unlisted) {
    element("small", list).textContent =
      `Type label=\u2026 above for ${counted(filters.unlisted, "rarer label")}.`;
  }
  suggest(
    $("#keys"),
    filters.keys.map((key) => `${key}${key === "duration" ? ">" : "="}`),
  );
  suggest(
    $("#known-labels"),
    filters.labels.map(([label]) => label),
  );
  showFilters();
}

function showFilters() {
  const params = state();
  for (const box of $("#labels").querySelectorAll("input")) {
    box.checked = params.getAll(box.name).includes(box.value);
  }
}

onSubmit("#where", (input) => {
  go(
    address({ group: null, where: [...new Set([...state().getAll("where"), input.value.trim()])] }),
  );
  input.value = "";
});
$("#labels").addEventListener("change", ({ target: { name, value, checked } }) => {
  const others = state()
    .getAll(name)
    .filter((other) => other !== value);
  go(
    address({ group: null, label: null, unlabelled: null, [name]: [...others, checked && value] }),
  );
});
