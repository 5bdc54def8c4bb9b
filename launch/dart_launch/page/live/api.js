// Calls the server. The key goes only into a header; pictures and video use the status's cookie.
const UNREACHABLE = "The server cannot be reached. Is it still running?";
const PREVIEW_SECONDS = 20;
const PREVIEW_MARGIN_SECONDS = 2; // so that moving an edge a little needs no new one

// A header holds bytes, and the server reads a key's as UTF-8.
const authorization = () => `Bearer ${String.fromCharCode(...new TextEncoder().encode(sessionStorage.apiKey ?? ""))}`;
const mediaUrl = (kind, parameters) => `v1/media/${kind}?${new URLSearchParams(parameters)}`;

function refusal(status, text) {
  let detail = { message: `The server answered ${status}.` };
  try {
    detail = JSON.parse(text).error ?? detail;
  } catch {} // a proxy's own page
  return Object.assign(new Error(detail.message), { status, code: detail.code });
}

// With a `body` it is a POST.
async function call(path, { body, signal } = {}) {
  const headers = { Authorization: authorization(), ...(body && { "Content-Type": "application/json" }) };
  let response, content;
  try {
    response = await fetch(path, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body), signal });
    content = await response.blob();
  } catch (error) {
    throw signal?.aborted ? error : new Error(UNREACHABLE);
  }
  if (!response.ok) throw refusal(response.status, await content.text());
  return { content, headers: response.headers };
}

const callForJson = async (...request) => JSON.parse(await (await call(...request)).content.text());

// XMLHttpRequest, since fetch reports no upload progress.
function post(path, body, signal, listeners) {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const request = new XMLHttpRequest();
    request.open("POST", path);
    request.setRequestHeader("Authorization", authorization());
    if (typeof body === "string") request.setRequestHeader("Content-Type", "application/json");
    request.upload.onprogress = listeners.sent;
    request.onprogress = () => listeners.received?.(request.responseText);
    request.onload = () =>
      request.status === 200 ? resolve(request.responseText) : reject(refusal(request.status, request.responseText));
    request.onerror = () => reject(new Error(UNREACHABLE));
    request.onabort = () => reject(signal.reason);
    signal.addEventListener("abort", () => request.abort());
    request.send(body);
  });
}

// `which` is { video } for one of the library, or { file_id } for an upload.
function servedFootage(name, duration, which) {
  async function preview(from, to, signal) {
    const start = Math.max(from - PREVIEW_MARGIN_SECONDS, 0);
    const end = Math.min(to + PREVIEW_MARGIN_SECONDS, start + PREVIEW_SECONDS, duration);
    const { content } = await call(mediaUrl("preview", { ...which, start_seconds: start, end_seconds: end }), { signal });
    return { url: URL.createObjectURL(content), start, end };
  }
  return { name, duration, original: mediaUrl("original", which), preview };
}
