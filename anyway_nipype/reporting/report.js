// Viewers share most of their text, so the page stores each line once and joins a viewer on demand.
const lines = JSON.parse(document.getElementById("viewer-lines").textContent);
const dialog = document.querySelector("dialog");
for (const button of document.querySelectorAll("button[data-lines]")) {
  button.addEventListener("click", () => {
    dialog.querySelector("h4").textContent = button.dataset.title;
    dialog.showModal();
    dialog.querySelector("iframe").srcdoc = JSON.parse(button.dataset.lines).map((n) => lines[n]).join("\n");
  });
}
