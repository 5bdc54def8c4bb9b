// One video: uploads it once, and asks the server about it.
const MOMENTS = 3;
// A browser opens six connections to a server, and the player needs some.
const QUERIES_AT_ONCE = 3;
// The server deletes the upload itself after this, should the page fail to.
const UPLOAD_LIFE_SECONDS = 6 * 3600;
let chosen = null;
let upload = null; // { id, footage }
let finding = new AbortController();

const typedQueries = () => byId("queries").value.split("\n").filter((line) => line.trim());

function showProgress(text, share) {
  say("status", text);
  byId("cancel").hidden = byId("progress").hidden = !text;
  if (share === undefined) byId("progress").removeAttribute("value");
  else byId("progress").value = share;
}

function forgetUpload() {
  const request = { method: "DELETE", headers: { Authorization: authorization() }, keepalive: true };
  if (upload) fetch(`v1/files/${upload.id}`, request).catch(() => {});
  upload = null;
}

async function choose(file) {
  say("error", "");
  byId("queries").focus();
  if (["name", "size", "lastModified"].every((fact) => file[fact] === chosen?.[fact])) return;
  finding.abort();
  forgetUpload();
  closePlayer();
  chosen = file;
  say("chosen", file.name);
  byId("results").replaceChildren();
  // Only to look at while typing. Moments play from the server, which knows the file's clock.
  const { signal } = (turn = new AbortController());
  const part = { url: URL.createObjectURL(file), start: 0, end: Infinity };
  if (!(await load(null, part, signal).catch(() => false))) return URL.revokeObjectURL(part.url);
  say("caption", file.name);
  say("player-note", "");
  byId("viewer").hidden = false;
}

async function sendFile(signal) {
  try {
    await chosen.slice(0, 1).arrayBuffer();
  } catch {
    const { name } = chosen;
    chosen = null;
    throw new Error(`${name} cannot be read, or has changed. Choose it again.`);
  }
  const form = new FormData();
  form.append("expires_after[anchor]", "created_at");
  form.append("expires_after[seconds]", UPLOAD_LIFE_SECONDS);
  form.append("file", chosen);
  showProgress("Uploading…", 0);
  const sent = (event) => signal.aborted || showProgress("Uploading…", event.loaded / event.total);
  return { id: JSON.parse(await post("v1/files", form, signal, { sent })).id };
}

function lastEvent(text) {
  const match = /^event: (\w+)\ndata: ([^\n]*)$/.exec(text.split("\n\n").at(-2));
  return match ? { name: match[1], data: JSON.parse(match[2]) } : {};
}

function showWork(text = "") {
  const { name, data } = lastEvent(text);
  if (name === "progress" && data.embedded_seconds + 1 < (data.total_seconds ?? Infinity)) {
    const share = data.total_seconds ? data.embedded_seconds / data.total_seconds : undefined;
    showProgress(`Going through the video: at ${clock(data.embedded_seconds)}`, share);
  } else showProgress(serverStatus?.models === "loading" ? "Waiting for the models…" : "Looking for the moments…");
}

async function answer(query, signal) {
  const body = { file_id: upload.id, queries: [query], max_moments: MOMENTS, illustrate: true, stream: true };
  const { name, data } = lastEvent(await post("v1/groundings", JSON.stringify(body), signal, { received: showWork }));
  if (name === "error") throw refusal(400, JSON.stringify(data));
  if (name !== "result") throw new Error(UNREACHABLE);
  const [result] = data.data;
  upload.footage ??= servedFootage(chosen.name, result.duration_seconds, { file_id: upload.id });
  return card(query, result, data.illustrations[0], upload.footage);
}

async function find(signal) {
  if (!chosen) throw new Error("Choose a video first.");
  if (!typedQueries().length) throw new Error("Describe what happens.");
  showProgress("Starting…");
  await call(upload ? `v1/files/${upload.id}` : "v1/models", { signal }).catch((error) => {
    if (error.status !== 404) throw error; // before a large file is sent in vain
    upload = null; // it has expired
  });
  upload ??= await sendFile(signal);
  showWork();
  const queries = typedQueries();
  const places = queries.map((query) => Object.assign(plainCard(query), { ariaBusy: "true" }));
  byId("results").replaceChildren(...places);
  const remaining = queries.entries();

  async function answerEach() {
    for (const [number, query] of remaining) {
      const answered = await answer(query, signal).catch((error) => {
        if (!error.message.startsWith("the query")) throw error; // the others would fail alike
        return card(query, { error });
      });
      places[number].replaceWith(answered);
    }
  }
  try {
    await Promise.all(Array.from({ length: QUERIES_AT_ONCE }, answerEach));
  } finally {
    places.forEach((place) => place.remove());
  }
}

byId("form").onsubmit = async (event) => {
  event.preventDefault();
  if (byId("status").textContent === "Uploading…") return; // the queries are read once it is done
  finding.abort();
  const own = (finding = new AbortController());
  say("error", "");
  await find(own.signal).catch((error) => own.signal.aborted || say("error", error.message));
  own.abort(); // the other queries, if one has failed
  if (own !== finding) return;
  if (document.activeElement === byId("cancel")) byId("find").focus();
  showProgress("");
};
byId("queries").onkeydown = (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) byId("form").requestSubmit();
};
byId("cancel").onclick = () => finding.abort();
byId("file").onchange = ({ target }) => {
  if (target.files[0]) choose(target.files[0]);
  target.value = ""; // or choosing the same file later would be no change
};
document.ondragover = (event) => {
  if (event.dataTransfer.types.includes("Files")) event.preventDefault();
};
document.ondrop = (event) => {
  const item = [...event.dataTransfer.items].find(({ kind }) => kind === "file");
  if (!item) return;
  event.preventDefault();
  go("upload");
  if (!item.webkitGetAsEntry()?.isDirectory) choose(item.getAsFile());
  else say("error", "That is a folder. Drop one video, or search a folder by starting the server with --library.");
};
window.onpagehide = forgetUpload;
