// Moving about by keyboard.

/** Makes many items one stop for the Tab key, with the arrow keys moving between them. */
function walkable(container, selector) {
  container.querySelector(selector)?.setAttribute("tabindex", 0);
  container.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowRight: 1, ArrowUp: -1, ArrowLeft: -1 }[event.key];
    const items = [...container.querySelectorAll(selector)];
    if (step && !event.altKey) moveFocus(event, items[items.indexOf(event.target) + step]);
  });
  return container;
}

function moveFocus(event, next) {
  event.preventDefault();
  if (!next) return;
  event.target.tabIndex = -1;
  next.tabIndex = 0;
  next.focus();
}
