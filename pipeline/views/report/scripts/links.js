// Links to sections and episodes. The page follows them itself, since a sandboxed frame cannot navigate.

function linkTo(entry, { turn, beside } = {}) {
  const query = new URLSearchParams({ run: entry.run.key, task: entry.task, repeat: entry.repeat });
  if (beside) query.set("beside", beside.run.key);
  if (beside && beside.repeat !== entry.repeat) query.set("beside_repeat", beside.repeat);
  if (turn) query.set("turn", turn);
  return `#${query}`;
}

function readLink(hash) {
  const query = new URLSearchParams(hash.slice(1));
  const find = (key, repeat) =>
    runs
      .find((run) => run.key === key)
      ?.byTask.get(query.get("task"))
      ?.find((entry) => entry.repeat === +repeat);
  return {
    entry: find(query.get("run"), query.get("repeat")),
    beside: find(query.get("beside"), query.get("beside_repeat") ?? query.get("repeat")),
    turn: parseInt(query.get("turn")) || undefined,
  };
}

function remember(hash, method = "replaceState") {
  try {
    history[method](null, "", hash);
  } catch {
    // A sandboxed frame has no address to keep. The link is still shown beside the episode.
  }
}

async function follow(hash, { stay = false } = {}) {
  const { entry, ...view } = readLink(hash);
  if (entry) await play(entry, view);
  const target = entry ? byId("player") : byId(hash.slice(1));
  if (!target) return;
  target.scrollIntoView({ block: stay ? "nearest" : "start" });
  target.tabIndex = -1;
  if (!stay) target.focus({ preventScroll: true });
}

function followLinks() {
  document.addEventListener("click", (event) => {
    const hash = event.target.closest("a[href^='#']")?.getAttribute("href");
    if (!hash || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    remember(hash, "pushState");
    follow(hash, { stay: Boolean(event.target.closest("#list")) });
  });
  addEventListener("hashchange", () => follow(location.hash));
}
