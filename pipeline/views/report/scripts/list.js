// The list of episodes, and its filters.

const ROWS_AT_A_TIME = 60;
const UNPACKED_AT_A_TIME = 100;

let current;
let filtering = 0; // Counts requests, so that a slow search gives way to a later one.

function wordsOf({ episode }) {
  const ofTurn = (turn) => [
    turn.whole_action ?? turn.action,
    turn.observation,
    turn.said,
    turn.diff,
    turn.notes?.map((note) => note.text),
  ];
  const ofCall = ({ reply }) => [
    reply.text,
    reply.reasoning,
    reply.tool_calls?.map((tool) => tool.arguments),
  ];
  const texts = [
    episode.opening,
    episode.error,
    episode.texts,
    episode.turns.map(ofTurn),
    callsOf(episode).map(ofCall),
  ];
  return texts.flat(Infinity).filter(Boolean).join("\n").toLowerCase();
}

async function applyFilters() {
  const request = ++filtering;
  const [run, ending, loops, typed] = ["run", "ending", "loops", "text"].map(
    (name) => byId(`filter-${name}`).value,
  );
  const text = typed.trim().toLowerCase();
  let found = entries.filter(
    (entry) =>
      (!run || entry.run.key === run) &&
      (!ending || entry.ending === ending) &&
      (!loops || entry.loops > 0 === (loops === "with")),
  );
  const unsearched = text && !found.every(isHeld);
  if (text) {
    const unread = found.filter((entry) => isHeld(entry) && entry.words === undefined);
    for (let start = 0; start < unread.length; start += UNPACKED_AT_A_TIME) {
      fill(byId("matches"), "Searching…");
      const batch = unread.slice(start, start + UNPACKED_AT_A_TIME);
      await Promise.all(batch.map(async (entry) => (entry.words = wordsOf(await unpack(entry)))));
      await new Promise((resume) => setTimeout(resume)); // Lets the page answer the keyboard.
      if (request !== filtering) return;
    }
    found = found.filter((entry) => entry.task.toLowerCase().includes(text) || entry.words?.includes(text));
  }
  fill(
    byId("matches"),
    `${found.length.toLocaleString("en")} of ${count(entries.length, "episode")}`,
    unsearched && ". Those left out were searched by task id only.",
  );
  fill(byId("list"));
  byId("list").scrollTop = 0;
  listFrom([...found.filter(isHeld), ...found.filter((entry) => !isHeld(entry))], 0)
    .at(0)
    ?.setAttribute("tabindex", 0);
}

/** Adds the next rows to the list, and returns their links. */
function listFrom(found, start) {
  const end = start + ROWS_AT_A_TIME;
  const links = found
    .slice(start, end)
    .map((entry) =>
      html(
        "a",
        { href: linkTo(entry), tabindex: -1, "aria-current": entry === current && "true" },
        html("div", { title: entry.task }, html("b", {}, taskName(entry)), endingTag(entry)),
        html(
          "div",
          { title: entry.run.name },
          runName(entry.run),
          html(
            "small",
            {},
            count(entry.turns, "turn"),
            entry.loops > 0 && [" ", tag("loops", "loop")],
            !isHeld(entry) && [" ", tag("left out")],
          ),
        ),
      ),
    );
  byId("list").append(...links.map((link) => html("li", {}, link)));
  if (end < found.length) {
    const extend = () => {
      more.remove();
      listFrom(found, end)[0].focus();
    };
    const more = html(
      "li",
      {},
      html("button", { type: "button", tabindex: -1, onclick: extend }, "Show more"),
    );
    byId("list").append(more);
  }
  return links;
}

function markPlaying(entry) {
  current = entry;
  for (const link of byId("list").querySelectorAll("a")) {
    link.setAttribute("aria-current", link.getAttribute("href") === linkTo(entry));
  }
}

function startList() {
  byId("filter-run").append(...runs.map((run) => html("option", { value: run.key }, run.name)));
  const seen = new Set(entries.map((entry) => entry.ending));
  for (const [ending, [words]] of Object.entries(endings)) {
    if (seen.has(ending)) byId("filter-ending").append(html("option", { value: ending }, words));
  }
  byId("filters").addEventListener("input", applyFilters);
  walkable(byId("list"), "a, button");
  applyFilters();
}
