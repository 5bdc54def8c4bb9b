const report = JSON.parse(byId("data").textContent);
document.title = byId("subject").textContent = report.name;
showVideo(report.source);
showResults(report);
