const report = JSON.parse(byId("data").textContent);
document.title = byId("subject").textContent = report.name;

const footages = report.videos.map(({ previews, ...video }) => ({
  ...video,
  async preview(start) {
    const holding = previews.filter((part) => part.start <= start && start < part.end);
    if (holding.length) return holding.reduce((one, other) => (other.end > one.end ? other : one));
    throw new Error(`This report holds no preview from ${clock(start)} on. Open ${video.name} to see more.`);
  },
}));
byId("work").append(
  ...report.data.map((result, i) => card(result.title, result, report.illustrations[i], footages[result.source])),
);
