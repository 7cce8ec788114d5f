// Draws the widgets, in a notebook and in the book. It knows no rule of the tasks: see panel.py.
// Whatever is set as `innerHTML` is markup from Python, in which all text has been escaped.

const { document, Option } = globalThis;
const PACE = 700; // milliseconds from one step of a playing walk to the next
const SIDEWAYS = { ArrowLeft: -1, ArrowRight: 1 };
const STOP = { name: "stop", text: "stop", side: "middle", keys: [" "] };

/** A new element, such as `make("p.note", {title}, "text")`. Children that are strings stay text. */
function make(selector, properties = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = Object.assign(document.createElement(tag), properties);
  element.classList.add(...classes.map((name) => `vln-${name}`));
  element.append(...children);
  return element;
}

const box = (name, ...children) => make(`div.${name}`, {}, ...children);
const markup = (name, innerHTML) => make(`div.${name}`, { innerHTML });
const button = (text, onclick) => make("button", { type: "button", onclick }, text);
const row = (tag, cells) => make("tr", {}, ...cells.map((cell) => make(tag, {}, cell)));
const options = (texts) => texts.map((text) => new Option(text, text));

/** A list to choose from, and the label that holds it. */
function chooser(name, texts, onchange) {
  const list = make("select", { onchange, ariaLabel: name }, ...options(texts));
  return [list, make("label", {}, name, list)];
}

/** The first-person view: a node's panorama, slid round to the heading, with marks on the exits. */
function scene({ opening: { scenery }, ask, report }) {
  if (!scenery) return { element: "", show() {}, prepare() {} };
  const [marks, label] = [box("marks"), box("label")];
  const frame = make("div.frame", { role: "img", ariaLabel: "The view" }, marks, label);
  const element = box("scene", frame);
  for (const name in scenery) frame.style.setProperty(`--${name}`, scenery[name]);
  element.classList.toggle("vln-all-round", scenery.wide === 360);
  let [node, heading, layer] = [null, 0, null];

  async function prepare(wanted) {
    const picture = await ask("picture", wanted);
    if (picture.address) await make("img", { src: picture.address }).decode();
    return picture;
  }

  async function enter(wanted) {
    frame.ariaBusy = true;
    const picture = await prepare(wanted);
    if (wanted !== node) return;
    const [old, shown] = [layer, box("layer")];
    shown.style.backgroundImage = picture.address && `url("${picture.address}")`;
    frame.prepend(layer = shown);
    [label.textContent, frame.ariaBusy] = [picture.label, false];
    layer.style.setProperty("--heading", heading);
    old?.classList.add("vln-passed");
    setTimeout(() => old?.remove(), 250);
    element.scrollLeft = frame.clientWidth * scenery.left / scenery.wide - element.clientWidth / 2;
  }

  /** A `turn` says which way round to swing. Without one, the view takes the shorter way. */
  function show(view, turn) {
    heading += turn || (((view.heading - heading) % 360 + 540) % 360 - 180);
    if (view.node === node) layer?.style.setProperty("--heading", heading);
    else enter(node = view.node).catch(report);
    marks.replaceChildren(...view.marks.map(({ angle, text, note }) => {
      const mark = make("span", {}, text, note && make("small", {}, note));
      mark.style.setProperty("--angle", angle);
      return mark;
    }));
  }
  return { element, show, prepare };
}

/** Buttons round a middle, whose keys work anywhere in `root`. Each side keeps its place.
 *
 * `go` gets a function that finds the move, to call once all earlier moves have been made.
 */
function pad(root, go) {
  const element = box("pad");
  let offered = [];
  root.addEventListener("keydown", (event) => {
    const taken = event.target.matches(event.key === " " ? "button, select" : "select");
    if (taken || event.altKey || event.ctrlKey || event.metaKey || !element.offsetParent) return;
    if (!/^(Arrow\w+|[ \d])$/.test(event.key)) return;
    event.preventDefault();
    if (!(event.repeat && root.ariaBusy === "true")) {
      go(() => offered.find((move) => move.keys.includes(event.key)));
    }
  });
  function offer(moves) {
    offered = moves;
    const cells = [7, 0, 1, 6, "middle", 2, 5, 4, 3].map((side) =>
      moves.filter((move) => move.side === side).map((move) => {
        const made = button(move.text, () => {
          root.focus({ preventScroll: true }); // the button is about to be replaced
          go(() => offered.find((other) => other.name === move.name));
        });
        return Object.assign(made, { title: move.name, ariaLabel: move.name });
      })
    );
    element.replaceChildren(...cells.map((buttons) => box("cell", ...buttons)));
  }
  return { element, offer };
}

/** Agents' walks side by side, with the controls that step through them. */
function theatre(widget) {
  const { ask, task, foresee } = widget;
  const scrub = make("input", { type: "range", min: 0, value: 0, ariaLabel: "step" });
  const play = button("play", () => (playing ? pause() : start(t === last ? 0 : t + 1)));
  const jump = (step) => (pause(), go(step));
  const controls = box(
    "bar",
    play,
    button("previous step", () => jump(t - 1)),
    button("next step", () => jump(t + 1)),
    scrub,
  );
  const [told, columns, notes] = [make("p.told"), box("columns"), make("p.note")];
  const element = box("theatre", controls, told, columns, notes);
  const scenes = [];
  let [subject, t, last, playing] = [null, 0, 0, null];
  play.classList.add("vln-main");
  scrub.oninput = () => jump(Number(scrub.value));
  widget.root.addEventListener("keydown", (event) => {
    const by = SIDEWAYS[event.key];
    if (!by || !element.offsetParent || event.target.matches("select, textarea")) return;
    event.preventDefault();
    jump(t + by);
  });

  function column(shown, k) {
    scenes[k] ??= scene(widget);
    scenes[k].show(shown.view);
    const title = make("p.title", {}, make("b", {}, shown.name), " ", shown.ending);
    title.style.borderColor = shown.colour;
    const middle = box("middle", ...shown.maps.map((svg) => markup("map", svg)));
    middle.append(markup("decides", shown.decides));
    const parts = [middle, markup("reads", shown.reads), markup("sees", shown.sees)];
    // The scene stays in the page, or it could not swing round.
    if (!columns.children[k]) {
      columns.append(box("column", box("head"), scenes[k].element, box("body")));
    }
    columns.children[k].firstChild.replaceChildren(title);
    columns.children[k].lastChild.replaceChildren(...parts);
  }

  function go(step) {
    const wanted = [subject, t = Math.max(0, Math.min(step, last))];
    return task(async () => {
      const overtaken = wanted[0] !== subject || wanted[1] !== t;
      if (overtaken || element.hidden) return;
      const shown = await ask("frame", ...wanted).catch((error) => {
        element.hidden = true;
        throw error;
      });
      [last, scrub.max, scrub.value] = [shown.last, shown.last, t];
      [told.textContent, notes.textContent] = [shown.instruction, shown.notes];
      shown.columns.forEach(column);
      foresee(async () => {
        const next = await ask("frame", subject, Math.min(t + 1, last));
        await Promise.all(next.columns.map(({ view }) => scenes[0].prepare(view.node)));
      });
    });
  }

  async function start(step) {
    const mine = playing = Symbol();
    play.textContent = "pause";
    while (playing === mine) {
      await go(step++);
      if (playing === mine && (t === last || element.hidden)) pause();
      await new Promise((done) => setTimeout(done, PACE));
    }
  }

  function pause() {
    [playing, play.textContent] = [null, "play"];
  }

  function show(wanted, byItself) {
    pause();
    [subject, element.hidden] = [wanted, false];
    return byItself ? start(0) : go(0);
  }
  return { element, show, pause };
}

function player(widget) {
  const { episodes, filters } = widget.opening;
  const [stage, count] = [theatre(widget), make("span.count")];
  const [episode, label] = chooser("episode", episodes, () => stage.show([episode.value]));
  const choices = filters.map(({ name, outcomes }) =>
    chooser(name, ["anything", ...outcomes.map(([outcome]) => outcome)], filter)
  );

  function filter() {
    const sets = choices.map(([list], k) =>
      new Set(filters[k].outcomes[list.selectedIndex - 1]?.[1] ?? episodes)
    );
    const left = episodes.filter((id) => sets.every((set) => set.has(id)));
    episode.replaceChildren(...options(left));
    count.textContent = left.length ? `one of ${left.length}` : "No episode has these outcomes.";
    stage.element.hidden = !left.length;
    return left.length ? stage.show([episode.value]) : stage.pause();
  }
  widget.root.append(box("bar", label, count, ...choices.map((pair) => pair[1])), stage.element);
  return filter();
}

function writer(widget) {
  const stage = theatre(widget);
  const follow = (byItself = true) => stage.show([start.value, text.value], byItself);
  const text = make("textarea", { value: widget.opening.instruction, ariaLabel: "instruction" });
  const [start, label] = chooser("start of", widget.opening.episodes, () => follow());
  text.onkeydown = (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    follow();
  };
  widget.root.append(box("bar", text, label, button("follow it", () => follow())), stage.element);
  return follow(false);
}

function game(widget) {
  const { root, opening, ask, task, foresee } = widget;
  const [view, stage] = [scene(widget), theatre(widget)];
  const keys = pad(root, (find) => task(() => act(find())));
  const [episode, label] = chooser("episode", opening.episodes, () => begin());
  const [count, told] = [make("span.count"), make("p.instruction")];
  const [news, sees] = [make("p.news", { ariaLive: "polite" }), box("sees")];
  const walking = box(
    "walking",
    view.element,
    box(
      "lower",
      box("hands", keys.element, make("p.note.keys", {}, opening.how)),
      box("words", news, sees),
    ),
    make("p.note", {}, opening.note),
  );
  const result = box("result");
  let [id, path, spots, steps] = [null, [], [], 0];

  function turnTo(shown) {
    stage.pause();
    for (const part of [walking, result, stage.element]) part.hidden = part !== shown;
    if (root.contains(document.activeElement)) root.focus({ preventScroll: true });
  }

  const begin = () =>
    task(async () => {
      const start = await ask("start", id = episode.value);
      [path, spots, steps, told.textContent] = [[], [], 0, start.instruction];
      told.classList.toggle("vln-long", start.instruction.length > 150);
      turnTo(walking);
      await act({ to: start.to, said: "You are at the start.", steps: 0 });
    });

  function next() {
    episode.selectedIndex = (episode.selectedIndex + 1) % episode.length;
    begin();
  }

  async function act(move) {
    if (!move || walking.hidden) return;
    if (move === STOP) return finish(false);
    const here = await ask("stance", move.to);
    if (!here) {
      news.textContent = "The book holds no more of this world. Go another way, or stop.";
      return;
    }
    if (here.view.node !== path.at(-1)) {
      path.push(here.view.node);
      spots.push(here.spot);
    }
    steps += move.steps;
    if (steps === opening.limit) return finish(true);
    count.textContent = `Step ${steps + 1} of at most ${opening.limit}`;
    [news.textContent, sees.innerHTML] = [`${move.said} ${here.bearings}`, here.sees];
    view.show(here.view, move.turn);
    keys.offer([...here.moves, STOP]);
    foresee(async () => {
      const onward = await Promise.all(here.moves.map(({ to }) => ask("stance", to)));
      for (const there of onward) {
        if (there && path.at(-1) === here.view.node) await view.prepare(there.view.node);
      }
    });
  }

  async function finish(spent) {
    const whole = await ask("score", id, path, spent);
    const yours = whole ?? await ask("score_at", id, path.at(-1));
    const maps = await ask("maps", id, path) ?? await ask("maps", id, []);
    const [names, all] = [["you", ...opening.rivals], [yours, ...await ask("rivals", id)]];
    const cards = all.map(({ won, verdict }, k) =>
      box(
        "card",
        make(`p.${won ? "won" : "lost"}`, {}, make("b", {}, names[k]), " ", verdict),
        markup("map", maps[k]),
      )
    );
    const [line, end] = cards[0].querySelector(".trail").children;
    line.setAttribute("points", spots.join(" "));
    ["cx", "cy"].forEach((name, k) => end.setAttribute(name, spots.at(-1)[k]));
    const watch = button(`Watch ${opening.rivals.join(" and ")} try it`, () => {
      turnTo(stage.element);
      stage.show([id], true);
    });
    watch.classList.add("vln-main");
    const rows = all.map(({ scores }, k) => row("td", [names[k], ...scores]));
    const lacking = whole ? "" : " A dash is a score that only a notebook can give for your path.";
    result.replaceChildren(
      box(
        "bar",
        make(`b.verdict.${yours.won ? "won" : "lost"}`, { role: "status" }, yours.verdict),
        watch,
      ),
      box("cards", ...cards),
      box("scores", make("table", {}, row("th", ["", ...opening.scores]), ...rows)),
      make("p.note", {}, opening.rules + lacking),
    );
    count.textContent = spent ? "Out of steps" : `Stopped at step ${steps + 1}`;
    turnTo(result);
    if (document.activeElement === root) watch.focus({ preventScroll: true });
  }

  const bar = box("bar", label, button("start again", begin), button("next episode", next), count);
  root.append(bar, told, walking, result, stage.element);
  return begin();
}

function playground({ root, opening, ask, task }) {
  const [map, scores] = [box("map"), box("readings")];
  const extend = (move) => move && [...path, move.to];
  const keys = pad(root, (find) => change(() => extend(find())));
  let path = opening.path;

  const change = (edit) =>
    task(async () => {
      const wanted = edit();
      if (!wanted) return;
      const shown = await ask("change", path, wanted);
      [path, map.innerHTML, scores.innerHTML] = [wanted, shown.map, shown.scores];
      keys.offer(shown.moves);
    });

  const edits = [
    button("take back a step", () => change(() => path.slice(0, Math.max(1, path.length - 1)))),
    button("only the start", () => change(() => opening.route.slice(0, 1))),
    button("the route", () => change(() => opening.route)),
  ];
  const parts = box("lower", map, box("words", keys.element, scores));
  root.append(box("bar", ...edits), parts, make("p.note", {}, opening.note));
  return change(() => path);
}

function slider({ root, opening }) {
  const { stops, names, colours, setting } = opening;
  const [line, readings] = [box("line"), make("table")];
  const handle = make("input", { type: "range", max: 1, step: "any", ariaLabel: setting });
  let chosen;

  function show(index) {
    chosen = Math.max(0, Math.min(index, stops.length - 1));
    const stop = stops[chosen];
    const rows = names.map((name, k) => row("td", [name, stop.readings[k]]));
    colours.forEach((colour, k) => rows[k].firstChild.style.borderColor = colour);
    readings.replaceChildren(row("th", [stop.text, "mean [95% interval]"]), ...rows);
    line.style.left = `${100 * stop.across}%`;
    Object.assign(handle, { value: stop.across, ariaValueText: stop.text });
  }

  // The handle stays under the line, and jumps from one recorded value to another.
  handle.oninput = () => {
    const gaps = stops.map(({ across }) => Math.abs(across - handle.value));
    show(gaps.indexOf(Math.min(...gaps)));
  };
  root.addEventListener("keydown", (event) => {
    if (!(event.key in SIDEWAYS)) return;
    event.preventDefault();
    show(chosen + SIDEWAYS[event.key]);
  });
  const picture = make("img", { src: opening.picture, alt: `Scores against ${setting}` });
  const chart = box("chart", box("plot", picture, line), handle);
  root.append(box("lower", chart, box("readings", readings)), make("p.note", {}, opening.note));
  show(opening.start);
}

/** Draw a widget in `place`. `lookUp` takes a question, and gives its answer if there is one. */
export async function mount(place, opening, lookUp) {
  const root = make(`div.${opening.kind}`, { tabIndex: 0 });
  const problem = make("p.problem", { role: "alert" });
  const known = new Map();
  let [queue, waiting] = [Promise.resolve(), 0];
  root.classList.add("vln", "tex2jax_ignore", "mathjax_ignore");
  root.dataset.lmSuppressShortcuts = true; // or JupyterLab takes the arrow keys

  function ask(...question) {
    const key = JSON.stringify(question);
    if (!known.has(key)) {
      known.set(key, Promise.resolve(lookUp(key)));
      known.get(key).catch(() => known.delete(key));
    }
    return known.get(key);
  }

  const report = (error) => problem.textContent = error.message;

  /** What the user asks for is done in order, so a quick second key is not lost. */
  function task(work) {
    root.ariaBusy = ++waiting > 0;
    queue = queue.then(work).then(() => problem.textContent = "", report);
    return queue = queue.then(() => root.ariaBusy = --waiting > 0);
  }

  /** Ask ahead of time. Any problem is reported if the user does go that way. */
  const foresee = (work) => work().catch(() => {});

  place.replaceChildren(root);
  const drawn = { game, player, writer, playground, slider }[opening.kind];
  const ready = drawn({ root, opening, ask, task, foresee, report });
  root.append(problem);
  await ready;
  return root;
}

/** In the book, each widget's place holds its recording, or the name of one that a script gave. */
export function playRecordings() {
  for (const place of document.querySelectorAll("[data-recording]")) {
    const given = JSON.parse(place.dataset.recording);
    const { opening, answers } = typeof given === "string" ? globalThis.recordings[given] : given;
    mount(place, opening, (question) => answers[question]).then((root) => {
      if ("focus" in place.dataset) root.focus({ preventScroll: true });
    });
  }
}

/** In a notebook, anywidget calls this, and the kernel answers. */
function render({ model, el }) {
  const [opening, waiting] = [model.get("opening"), new Map()];
  model.on("msg:custom", ({ question, answer, problem }) => {
    const [resolve, reject] = waiting.get(question) ?? [];
    waiting.delete(question);
    if (problem) reject?.(new Error(problem));
    else resolve?.(answer);
  });
  const lookUp = (question) =>
    new Promise((...settle) => {
      waiting.set(question, settle);
      model.send({ question });
    });
  mount(el, opening, lookUp).then(() =>
    el.append(make("style", {}, `.vln-twin-${opening.id} {display: none}`))
  );
}

export default { render };
