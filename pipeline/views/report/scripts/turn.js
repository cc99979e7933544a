// One turn: what the model was shown, what it said, and what happened.

const part = (title, ...content) => html("div", { class: "part" }, html("h5", {}, title), content);
const tag = (words, tone) => html("span", { class: classes("tag", tone) }, words);
const endingTag = (entry) =>
  html("span", { class: "ending", style: `--colour: ${endings[entry.ending][1]}` }, endingName(entry));

/** Only what the page itself holds: a URL from a log must not be fetched. */
const imageView = (url) =>
  url?.startsWith("data:image/") && html("img", { class: "observation", src: url, alt: "What was shown" });

const messageView = (message, textView) => [
  (message.content || !message.called.length) && textView(message.content),
  message.called.map((call) => verbatim(call)),
  message.images.map(imageView),
];

/** What came since the model last spoke, which may be the results of several tool calls. */
const latestOf = (prompt) =>
  prompt.slice(prompt.findLastIndex((message) => !["user", "tool"].includes(message.role)) + 1);

function callView(episode, call, action) {
  const prompt = promptOf(episode, call);
  const { reply, role = "model", purpose = "act" } = call;
  const who = `the ${role}${purpose === "act" ? "" : ` (${purpose})`}`;
  const spent =
    reply.prompt_tokens != null &&
    reply.completion_tokens != null &&
    `${count(reply.prompt_tokens, "token")} in, ${reply.completion_tokens.toLocaleString("en")} out`;
  return [
    part(
      `Shown to ${who}`,
      latestOf(prompt).map((message) => messageView(message, (text) => withBoard(text, { action }))),
      folded(`The whole prompt: ${count(prompt.length, "message")}`, () =>
        prompt.map((message) =>
          html("div", { class: "message" }, html("b", {}, message.role), messageView(message, verbatim)),
        ),
      ),
    ),
    part(
      "It said",
      reply.reasoning && folded("Reasoning", () => verbatim(reply.reasoning)),
      (reply.text || !reply.tool_calls) && verbatim(reply.text),
      reply.tool_calls?.map((tool) => verbatim(`${tool.name}(${tool.arguments})`)),
      spent && html("p", { class: "note" }, spent),
    ),
  ];
}

function testsView(tests) {
  const line = (test) =>
    html(
      "li",
      {},
      tag(test.outcome, { passed: "good", failed: "bad" }[test.outcome]),
      " ",
      html("code", {}, test.test),
      test.error && verbatim(test.error),
    );
  const list = (some) => html("ul", { class: "tests" }, some.map(line));
  const failed = tests.filter((test) => test.outcome === "failed");
  const others = tests.filter((test) => test.outcome !== "failed");
  return part(
    // Of an outside agent's test run, only the failures are known.
    `Tests: ${failed.length}${others.length ? ` of ${tests.length}` : ""} failed`,
    list(failed),
    others.length > 0 && folded(`${count(others.length, "test")} that did not fail`, () => list(others)),
  );
}

function turnTags(turn, looping) {
  return html(
    "p",
    { class: "tags" },
    turn.call_number > 0 && tag(`Call ${turn.call_number} of its reply`),
    looping && tag("Loop turn", "loop"),
    turn.unreadable ? tag("Unreadable reply", "bad") : !turn.valid && tag("Refused", "bad"),
    turn.truncated && tag("Cut off", "bad"),
    turn.shifted && tag("The world changed"),
    Object.entries(turn.metrics ?? {}).map(([name, value]) => value !== 0 && tag(`${name} ${value}`)),
    turn.progress !== null && tag(`Progress ${Math.round(turn.progress * 100)}%`),
  );
}

const agentOutput = (agent) =>
  (agent?.stdout || agent?.stderr) &&
  part(
    `What the agent printed${agent.status == null ? "" : `, before it exited with ${agent.status}`}`,
    agent.stdout && folded("Standard output", () => verbatim(agent.stdout)),
    agent.stderr && folded("Standard error", () => verbatim(agent.stderr)),
  );

/** Turn `number`, counted from 1. Past the last turn come any calls that never led to an action. */
function turnView({ episode, loops, lake }, number) {
  const turn = episode.turns[number - 1];
  const before = number > 1 ? episode.turns[number - 2]?.observation : episode.opening;
  const shown = number > 1 ? episode.turns[number - 2]?.image : episode.opening_image;
  const error = episode.error && number >= episode.turns.length && part("Error", verbatim(episode.error));
  const printed = number >= episode.turns.length && agentOutput(episode.agent);
  if (!turn) {
    const unfinished = number === episode.turns.length + 1 ? episode.unfinished_calls : [];
    return [
      html("p", { class: "note" }, `This episode ended after ${count(episode.turns.length, "turn")}.`),
      number === 1 && !unfinished.length && part("It saw", withBoard(before)),
      unfinished.map((call) => callView(episode, call)),
      error,
      printed,
    ];
  }
  const map = unseenLake(lake, turn, before);
  return [
    turnTags(turn, loops[number - 1]),
    map && part("Where it stood (it was not shown this map)", map),
    turn.calls?.map((call) => callView(episode, call, turn.action)) ??
      (turn.call_number > 1
        ? html("p", { class: "note" }, `It made this call in turn ${number - turn.call_number + 1}.`)
        : part("It saw", withBoard(before, { action: turn.action }), imageView(episode.images[shown]))),
    turn.notes?.map((note) => part(`Note from ${note.source}`, verbatim(note.text))),
    turn.said && part("It said", verbatim(turn.said)),
    part("Action", verbatim(turn.whole_action ?? turn.action)),
    part("What happened", withBoard(turn.observation, { earlier: before }), imageView(episode.images[turn.image])),
    turn.diff && part("Changes", diffView(turn.diff)),
    turn.tests && testsView(turn.tests),
    error,
    printed,
  ];
}
