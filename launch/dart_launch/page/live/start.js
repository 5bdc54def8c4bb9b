// Follows the server's state, asks for the key, and shows the view that the address names.
const NOTICES = {
  loading: "The server is loading its models. The first time it downloads them, which can take minutes.",
  dead: "The server's model has stopped. Its log says why.",
  ok: "",
};
let serverStatus = null;
let nextPoll = null;

function showView() {
  const isUpload = !serverStatus?.library || location.hash === "#upload";
  const wasShown = !byId(isUpload ? "upload" : "library").hidden;
  byId("tabs").hidden = !serverStatus?.library;
  for (const [view, isShown] of [["upload", isUpload], ["library", !isUpload]]) {
    byId(view).hidden = !(serverStatus && isShown);
    byId(`${view}-tab`).ariaCurrent = isShown ? "page" : null;
  }
  if (!wasShown) {
    closePlayer();
    current = null;
    if (!isUpload) byId("query").focus();
  }
  showPicks();
  if (isUpload) return;
  byId("library-tab").href = location.hash || "#";
  runSearch();
}

function go(hash) {
  if (location.hash.slice(1) !== hash) history.pushState(null, "", `#${hash}`);
  showView();
}

function askForKey() {
  if (!byId("key-form").hidden && !sessionStorage.apiKey) return;
  say("key-error", sessionStorage.apiKey ? "The server does not accept that key." : "");
  delete sessionStorage.apiKey;
  serverStatus = null;
  showView();
  byId("key-form").hidden = false;
  byId("key").select();
  byId("key").focus();
}

async function poll() {
  clearTimeout(nextPoll);
  const [before, key] = [serverStatus, sessionStorage.apiKey];
  try {
    serverStatus = await callForJson("v1/status");
    byId("key-form").hidden = true;
    say("server", NOTICES[serverStatus.models]);
    if (!before || !before.library !== !serverStatus.library) showView();
    if (serverStatus.library) showIndexing(serverStatus.library);
  } catch (error) {
    if (key !== sessionStorage.apiKey) return; // a newer poll has a newer key
    say("server", error.status === 401 ? "" : error.message);
    if (error.status === 401) return askForKey();
  }
  clearTimeout(nextPoll);
  nextPoll = setTimeout(poll, 2000);
}

byId("key-form").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.apiKey = byId("key").value.trim();
  poll();
};
window.onpopstate = showView;
poll();
