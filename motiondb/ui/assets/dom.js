// Small helpers for the document.

const $ = (selector, root = document) => root.querySelector(selector);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

function say(paragraph, text) {
  paragraph.textContent = text ?? "";
  paragraph.hidden = !text;
}

// Calls `listener` when things have been quiet for a moment. Browsers ration changes to the history.
function settled(listener) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(listener, 150);
  };
}

function onClick(selector, work) {
  for (const each of document.querySelectorAll(selector)) {
    each.addEventListener("click", () => attempt(work, notify));
  }
}

function onSubmit(selector, work) {
  $(selector).addEventListener("submit", (event) => {
    event.preventDefault();
    work($("input", event.target));
  });
}
