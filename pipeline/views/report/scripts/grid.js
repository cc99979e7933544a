// The task-by-run grid: a cell for each task in each run, a page of tasks at a time.

const TASKS_A_PAGE = 100;
const MOST_NAMED_TASKS = 8;

function outcomeOf(repeats) {
  const scored = repeats.filter((entry) => entry.success !== null);
  const solved = scored.filter((entry) => entry.success).length;
  if (!scored.length) return "unscored";
  return solved === scored.length ? "solved" : solved ? "partly" : "unsolved";
}

function gridCell(repeats) {
  if (!repeats) return html("td");
  const entry = repeats.find((each) => each.success === false) ?? repeats[0];
  const loops = sum(repeats.map((each) => each.loops));
  const result =
    repeats.length > 1
      ? `solved in ${repeats.filter((each) => each.success).length} of ${repeats.length} repeats`
      : `${endingName(entry)}, ${count(entry.turns, "turn")}`;
  const title = `${entry.task} · ${entry.run.name} · ${result}${loops ? `, ${count(loops, "loop turn")}` : ""}`;
  const outcome = outcomeOf(repeats);
  if (outcome === "partly") byId("key-partly").hidden = false;
  return html(
    "td",
    {},
    html("a", {
      class: classes("cell", outcome, loops && "looped"),
      href: linkTo(entry),
      title,
      tabindex: -1,
    }),
  );
}

function walkGrid(event) {
  const move = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] }[event.key];
  if (!move || event.altKey) return;
  const { rows } = event.currentTarget;
  let cell = event.target.closest("td");
  do cell = rows[cell.parentElement.rowIndex + move[0]]?.cells[cell.cellIndex + move[1]];
  while (cell && !cell.querySelector("a"));
  moveFocus(event, cell?.querySelector("a"));
}

function taskGrid(alike, title) {
  const solves = [
    ...groupBy(
      alike.flatMap((run) => run.entries),
      (entry) => entry.task,
    ),
  ].map(([task, played]) => [task, played.filter((entry) => entry.success).length]);
  const ordered = solves.sort((a, b) => b[1] - a[1]).map(([task]) => task);
  const named = ordered.length <= MOST_NAMED_TASKS && ordered.every((task) => task.length <= 20);
  const readout = html("p", { class: "note readout", "aria-hidden": true });
  const tell = (event) => event.target.title && fill(readout, event.target.title);
  const table = html("table", {
    class: classes("grid", named && "named"),
    onkeydown: walkGrid,
    onpointerover: tell,
    onfocusin: tell,
  });

  function show(start) {
    const page = ordered.slice(start, start + TASKS_A_PAGE);
    const heads = page.map((task) =>
      html("th", { scope: "col" }, html("span", { class: !named && "unseen" }, task)),
    );
    fill(
      table,
      html("thead", {}, html("tr", {}, html("td"), heads)),
      html(
        "tbody",
        {},
        alike.map((run) =>
          html(
            "tr",
            {},
            html("th", { scope: "row" }, runName(run)),
            page.map((task) => gridCell(run.byTask.get(task))),
          ),
        ),
      ),
    );
    table.style.setProperty("--tasks", page.length);
    table.querySelector("a").tabIndex = 0;
  }

  show(0);
  const pages = [];
  for (let start = 0; start < ordered.length; start += TASKS_A_PAGE) {
    pages.push(
      html("option", { value: start }, `${start + 1} to ${Math.min(start + TASKS_A_PAGE, ordered.length)}`),
    );
  }
  return html(
    "div",
    {},
    title && html("h3", {}, title),
    pages.length > 1 &&
      html("label", {}, "Tasks ", html("select", { onchange: (event) => show(+event.target.value) }, pages)),
    html("div", { class: "scroll" }, table),
    readout,
  );
}

/** A grid for each group of runs that have tasks in common. */
function taskGrids() {
  const groups = [];
  for (const run of runs.filter((each) => each.entries.length)) {
    const shares = (other) =>
      other.taskSet === run.taskSet && run.entries.some((entry) => other.byTask.has(entry.task));
    const group = groups.find((each) => each.some(shares));
    if (group) group.push(run);
    else groups.push([run]);
  }
  const titled = runs.some((run) => run.taskSet !== runs[0].taskSet);
  return groups.map((alike) => taskGrid(alike, titled && alike[0].taskSet));
}
