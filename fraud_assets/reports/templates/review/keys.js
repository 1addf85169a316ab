// Each key presses the element that names it in data-key.
let isLeaving = false;
addEventListener("submit", (event) => {
  // A second key before the next page would judge the same transaction again.
  if (isLeaving) event.preventDefault();
  isLeaving = true;
});
addEventListener("pageshow", () => (isLeaving = false));
addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  if (event.target.matches("input:not([type=checkbox])")) {
    // Enter would press the form's first button, and give a verdict that nobody chose.
    if (event.target.name === "note" && ["Enter", "Escape"].includes(event.key)) {
      event.preventDefault();
      event.target.blur();
    }
    return;
  }
  const pressed = [...document.querySelectorAll("[data-key]")].find(
    (element) => element.dataset.key === event.key.toLowerCase(),
  );
  if (pressed) {
    event.preventDefault();
    pressed.matches("input") ? pressed.focus() : pressed.click();
  }
});
