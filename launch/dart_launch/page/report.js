const report = JSON.parse(byId("data").textContent);
document.title = byId("subject").textContent = report.name;
showResults(report);

let shownSource = null;
function showSource(number) {
  if (number === shownSource) return;
  shownSource = number;
  showVideo(report.sources[number]);
  document.querySelectorAll("article").forEach((card, i) => {
    card.classList.toggle("elsewhere", report.data[i].source !== number);
  });
}

// Before a card's own buttons hear of the click, so that they play that card's video.
document.querySelectorAll("article").forEach((card, i) => {
  card.addEventListener("click", () => showSource(report.data[i].source), true);
});
if (report.data.length) showSource(0);
