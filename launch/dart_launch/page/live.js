// Uploads the chosen video once, and asks the server about it.
const MOMENTS = 3;
let video = null;
let fileId = null;
let running = null;

const authorization = () => `Bearer ${byId("key").value}`;

function showProgress(text, share) {
  byId("status").textContent = text;
  if (share === undefined) byId("progress").removeAttribute("value");
  else byId("progress").value = share;
}

function refusal(status, text) {
  if (status === 401) {
    byId("key-row").hidden = false;
    byId("key").focus();
  }
  if (status === 404) fileId = null;
  try {
    return new Error(JSON.parse(text).error.message);
  } catch {
    return new Error(`The server answered ${status}.`);
  }
}

function forgetUpload() {
  const headers = { Authorization: authorization() };
  if (fileId) fetch(`v1/files/${fileId}`, { method: "DELETE", headers, keepalive: true });
  fileId = null;
}

function choose(file) {
  if (!file) return;
  running?.abort();
  forgetUpload();
  URL.revokeObjectURL(player.src);
  video = file;
  byId("chosen").textContent = file.name;
  byId("error").textContent = "";
  byId("results").replaceChildren();
  showVideo(URL.createObjectURL(file));
  byId("queries").focus();
}

// XMLHttpRequest, since fetch reports no upload progress.
function post(path, body, signal, listeners) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("POST", path);
    request.setRequestHeader("Authorization", authorization());
    if (typeof body === "string") request.setRequestHeader("Content-Type", "application/json");
    request.upload.onprogress = listeners.sent;
    request.onprogress = () => listeners.received?.(request.responseText);
    request.onload = () =>
      request.status === 200 ? resolve(request.responseText) : reject(refusal(request.status, request.responseText));
    request.onerror = () => reject(new Error("The connection to the server was lost."));
    request.onabort = () => reject(signal.reason);
    signal.onabort = () => request.abort();
    request.send(body);
  });
}

async function upload(signal) {
  // A missing key is learnt here, before a large file is sent in vain.
  const probe = await fetch("v1/models", { headers: { Authorization: authorization() }, signal });
  if (!probe.ok) throw refusal(probe.status, await probe.text());
  const form = new FormData();
  form.append("file", video);
  const sent = (event) => showProgress("Uploading…", event.loaded / event.total);
  return JSON.parse(await post("v1/files", form, signal, { sent })).id;
}

function lastEvent(text) {
  const match = /^event: (\w+)\ndata: ([^\n]*)$/.exec(text.split("\n\n").at(-2));
  return match ? { name: match[1], data: JSON.parse(match[2]) } : {};
}

function showEmbedding(text) {
  const { name, data } = lastEvent(text);
  if (name === "progress" && data.embedded_seconds + 1 < (data.total_seconds ?? Infinity)) {
    const share = data.total_seconds ? data.embedded_seconds / data.total_seconds : undefined;
    showProgress(`Watching the video: at ${clock(data.embedded_seconds)}`, share);
  } else showProgress("Looking for the moments…");
}

async function find(signal) {
  const queries = byId("queries").value.split("\n").filter((line) => line.trim());
  if (!video) throw new Error("Choose a video first.");
  if (!queries.length) throw new Error("Describe what happens.");
  fileId ??= await upload(signal);
  showProgress("Looking for the moments…");
  const body = JSON.stringify({ file_id: fileId, queries, max_moments: MOMENTS, illustrate: true, stream: true });
  const { name, data } = lastEvent(await post("v1/groundings", body, signal, { received: showEmbedding }));
  if (name !== "result") throw new Error(data?.error?.message ?? "The server stopped before it answered.");
  showResults(data);
}

function setBusy(isBusy) {
  byId("find").disabled = isBusy;
  byId("cancel").hidden = byId("progress").hidden = !isBusy;
  showProgress("");
}

byId("form").onsubmit = async (event) => {
  event.preventDefault();
  if (running) return;
  running = new AbortController();
  byId("error").textContent = "";
  setBusy(true);
  try {
    await find(running.signal);
  } catch (error) {
    if (error.name !== "AbortError") byId("error").textContent = error.message;
  } finally {
    running = null;
    setBusy(false);
  }
};
byId("queries").onkeydown = (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) byId("form").requestSubmit();
};
byId("cancel").onclick = () => running?.abort();
byId("file").onchange = (event) => choose(event.target.files[0]);
document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => {
  event.preventDefault();
  choose(event.dataTransfer.files[0]);
};
window.onpagehide = forgetUpload;
