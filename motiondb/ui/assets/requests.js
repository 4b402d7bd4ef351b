// Talking to the server. Addresses are relative, so each carries the token.

// A reason for the user to read, as opposed to a bug.
class Refusal extends Error {
  constructor(message) {
    super(message.replace(/^[a-z](?=[a-z]* )/, (letter) => letter.toUpperCase()));
  }
}

// A `body` makes it a POST.
async function send(path, { params = "", body, signal } = {}) {
  const options = { signal, body, method: body ? "POST" : "GET" };
  if (body && !(body instanceof FormData)) {
    options.body = JSON.stringify(body);
    options.headers = { "Content-Type": "application/json" };
  }
  const response = await fetch(`api/${path}?${params}`, options).catch((error) => {
    if (signal?.aborted) throw error;
    throw new Refusal("The app does not answer. Start `motiondb ui` again, and open its address.");
  });
  if (response.status === 403) throw new Refusal("Open the address that `motiondb ui` printed.");
  if (!response.ok)
    throw new Refusal(`The app failed (${response.status}). Its terminal says why.`);
  return response;
}

async function answerOf(response) {
  const answer = await response.json();
  if (answer.error) throw new Refusal(answer.error);
  return answer;
}

const ask = async (path, options) => answerOf(await send(path, options));

async function download(path, options) {
  const response = await send(path, options);
  const attachment = response.headers.get("Content-Disposition");
  if (!attachment) return answerOf(response);
  const encoded = attachment.match(/filename\*=UTF-8''([^;]+)/)?.[1];
  const link = document.createElement("a");
  link.download = encoded ? decodeURIComponent(encoded) : attachment.match(/filename="?([^"]+)/)[1];
  link.href = URL.createObjectURL(await response.blob());
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

// Runs `work`, and hands a refusal's message to `show`. Work that was called off ends silently.
async function attempt(work, show) {
  try {
    return await work();
  } catch (error) {
    if (error instanceof Refusal) show(error.message);
    else if (error.name !== "AbortError") throw error;
  }
}

const settings = JSON.parse(document.body.dataset.settings);
