// Stepping through an episode, alone or beside another of the same task.

let playing = 0; // Counts requests, so that a slow one cannot replace a later one.

const stepsOf = ({ episode }) => Math.max(episode.turns.length + (episode.unfinished_calls.length > 0), 1);

/** The first turn at which two episodes act differently or meet a different world; 0 if there is none. */
function partingTurn(first, second) {
  const [a, b] = [first.episode.turns, second.episode.turns];
  const step = (turn) => turn && JSON.stringify([turn.whole_action ?? turn.action, turn.state]);
  return (a.length > b.length ? a : b).findIndex((_, at) => step(a[at]) !== step(b[at])) + 1;
}

function showCommand(entry) {
  const task = /^[\w./:=@+-]+$/.test(entry.task) ? entry.task : `'${entry.task.replaceAll("'", "'\\''")}'`;
  return `tidegauge show ${entry.run.folder} ${entry.task.startsWith("-") ? "-- " : ""}${task}`;
}

function besideChoice(entry, beside) {
  const others = runs
    .filter((run) => run.taskSet === entry.run.taskSet)
    .flatMap((run) => run.byTask.get(entry.task) ?? [])
    .filter((other) => other !== entry && isHeld(other));
  const choose = async (event) => {
    const other = others[event.target.value];
    remember(linkTo(entry, { beside: other }));
    await play(entry, { beside: other });
    byId("beside").focus();
  };
  return (
    others.length > 0 &&
    html(
      "label",
      {},
      "Compare with ",
      html(
        "select",
        { id: "beside", onchange: choose },
        html("option", { value: "" }, "Nothing"),
        others.map((other, n) =>
          html(
            "option",
            { value: n, selected: other === beside },
            `${other.run.name}${other.repeat ? ` #${other.repeat}` : ""}: ${endingName(other)}`,
          ),
        ),
      ),
    )
  );
}

function side(entry, held, go) {
  const steps = held.episode.turns.map((turn, at) => {
    const marks = [held.loops[at] && "loop", !turn.valid && "refused"].filter(Boolean);
    const title = `Turn ${at + 1}: ${[turn.action, ...marks].join(", ")}`;
    return html(
      "button",
      {
        type: "button",
        class: classes(...marks),
        title,
        "aria-label": title,
        tabindex: -1,
        onclick: () => go(at + 1),
      },
      at + 1,
    );
  });
  const body = html("div", { class: "turn" });
  const element = html(
    "article",
    { class: "side" },
    html(
      "div",
      {},
      html("h4", {}, runName(entry.run)),
      html(
        "p",
        { class: "note" },
        endingTag(entry),
        ` · ${count(entry.turns, "turn")}`,
        entry.loops > 0 && ` · ${entry.loops} in loops`,
      ),
      html("div", { class: "steps" }, steps),
    ),
    body,
  );
  const show = (number) => {
    steps.forEach((step, at) => step.setAttribute("aria-current", at + 1 === number ? "step" : "false"));
    fill(body, turnView(held, number));
    // A text that scrolls must be within the keyboard's reach.
    for (const text of body.querySelectorAll("pre"))
      if (text.scrollHeight > text.clientHeight) text.tabIndex = 0;
  };
  return { element, show };
}

async function play(entry, { beside, turn } = {}) {
  const request = ++playing;
  const player = byId("player");
  const heading = html("h3", {}, taskName(entry));
  markPlaying(entry);
  player.onkeydown = null;
  if (!isHeld(entry)) {
    fill(
      player,
      heading,
      html("h4", {}, runName(entry.run)),
      html(
        "p",
        {},
        "This episode was left out to keep the file small. In the sweep's folder, this prints it:",
      ),
      html("pre", { class: "command" }, showCommand(entry)),
    );
    return;
  }
  const shown = beside && isHeld(beside) ? [entry, beside] : [entry];
  const held = await Promise.all(shown.map(unpack));
  if (request !== playing) return;

  const last = Math.max(...held.map(stepsOf));
  const parting = held.length > 1 ? partingTurn(...held) : 0;
  const sides = shown.map((each, n) => side(each, held[n], go));
  const position = html("output", { id: "position" });
  const link = html("a", { id: "link" }, "Link to this turn");
  const button = (words, target) => html("button", { type: "button", onclick: () => go(target()) }, words);
  const [previous, next] = [button("← Previous", () => turn - 1), button("Next →", () => turn + 1)];

  function show(number) {
    turn = clamp(number, 1, last);
    fill(position, `Turn ${turn} of ${last}`);
    previous.setAttribute("aria-disabled", turn === 1);
    next.setAttribute("aria-disabled", turn === last);
    link.setAttribute("href", linkTo(entry, { turn, beside }));
    for (const each of sides) each.show(turn);
  }

  function go(number) {
    show(number);
    remember(link.getAttribute("href"));
    if (!player.contains(document.activeElement)) player.focus({ preventScroll: true });
  }

  player.onkeydown = (event) => {
    const target = { ArrowLeft: turn - 1, ArrowRight: turn + 1, Home: 1, End: last }[event.key];
    if (target === undefined || event.altKey || event.metaKey || event.target.matches("select, pre")) return;
    event.preventDefault();
    go(target);
  };
  const sameTask = held.length < 2 || held[0].episode.task_hash === held[1].episode.task_hash;
  fill(
    player,
    html("div", { class: "bar-of-controls" }, heading, besideChoice(entry, beside)),
    html(
      "div",
      { class: "bar-of-controls stepper" },
      previous,
      position,
      next,
      held.length > 1 &&
        html(
          "span",
          { id: "parting" },
          parting ? button(`They part at turn ${parting}`, () => parting) : "They never part.",
        ),
      link,
    ),
    !sameTask && html("p", { class: "warnings" }, "These episodes share an id, but their tasks may differ."),
    html(
      "div",
      { class: classes("sides", held.length > 1 && "two") },
      sides.map((each) => each.element),
    ),
  );
  show(turn ?? parting);
}
