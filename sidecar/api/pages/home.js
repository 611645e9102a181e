// The home page. Text from the user or the service only ever becomes a text node.
"use strict";

const EXAMPLES = {
  "Support ticket": {
    text: "The parcel never came and I need it for Friday. Please send another one today.",
    questions: [
      ["choice", "Which team should handle this?", "billing, shipping, sales"],
      ["noul", "Is this urgent?", ""],
    ],
  },
  "Review": {
    text: "Lovely staff and a wonderful breakfast. We will be back next year.",
    questions: [["score", "How satisfied is the guest?", "very unhappy, unhappy, neutral, happy, very happy"]],
  },
  "Spam": {
    text: "Congratulations! You have won a free cruise. Reply with your bank details to claim it.",
    questions: [["noul", "Is this message spam?", ""]],
  },
};
const OPTION_LABELS = { choice: "Options, between commas", score: "Levels, lowest first, between commas" };
const SAME_AS_AUTO = ["jev-latest", "laya-auto"];
const WHY_ANOTHER = {
  laya_loading: "Laya is still loading.",
  laya_absent: "Laya is not served.",
  options_do_not_fit: "The options do not fit Laya's window.",
};
const NO_REPLY = "The sidecar does not answer. Check that it is still running.";
const POLL_MS = 1500;

const byId = (id) => document.getElementById(id);
const percent = (share) => `${Math.round(share * 100)}%`;
const megabytes = (bytes) => `${Math.round(bytes / 1e6)} MB`;

function make(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children);
  return element;
}

async function call(path, body) {
  const options = body && { method: "POST", body: JSON.stringify(body) };
  const started = performance.now();
  try {
    // From the origin, since fetch refuses a page address that holds the key.
    const response = await fetch(location.origin + path, options);
    return { ok: response.ok, reply: await response.json(), ms: performance.now() - started };
  } catch {
    return { ok: false, reply: { detail: NO_REPLY } };
  }
}

// A refusal in any of the API's shapes, as words and the place that they are about.
function problemOf(reply) {
  const detail = reply.error ?? reply.detail;
  if (Array.isArray(detail)) return { words: detail[0].msg, place: detail[0].loc.join(".") };
  const words = detail?.message ?? String(detail);
  return { words, place: words.split(":")[0] };
}

function complain(field, note, words) {
  note.textContent = words;
  field?.setAttribute("aria-invalid", "true");
  if (!field?.form.contains(document.activeElement.closest("[aria-invalid]"))) field?.focus();
}

function clearComplaints(form) {
  for (const note of form.querySelectorAll(".error")) note.textContent = "";
  for (const field of form.querySelectorAll("[aria-invalid]")) field.removeAttribute("aria-invalid");
}

function bars(shares) {
  return make("ul", "bars", ...shares.map(([name, share]) => {
    const fill = make("span", "fill");
    fill.style.width = `${share * 100}%`;
    return make("li", "", make("span", "", name), make("span", "track", fill), make("span", "n", percent(share)));
  }));
}

// The state of the service

let shownHealth = "";

async function watch() {
  const { reply } = await call("/healthz");
  if (JSON.stringify(reply) !== shownHealth) {
    shownHealth = JSON.stringify(reply);
    showHealth(reply);
    await offerAnswerers();
  }
  setTimeout(watch, POLL_MS);
}

function showHealth(health) {
  byId("state").textContent = health.status ?? NO_REPLY;
  const note = (text) => make("p", "note", text);
  const how = (plan) => `${plan.device} (${plan.backend}, ${plan.precision})`;
  const lines = Object.entries(health.checkpoints ?? {}).map(([name, each]) => {
    const state = each.loaded ? "is loaded on" : "loads when asked, on";
    return note(`Laya ${name} ${state} ${how(each)}. ${each.warning ?? ""}`);
  });
  if (health.encoder) {
    lines.push(note(`The small built-in model, which instant and the packs use, is loaded on ${how(health.encoder)}.`));
  }
  for (const { name, bytes, of } of health.downloads ?? []) {
    const bar = Object.assign(make("progress", ""), of ? { max: of, value: bytes } : {});
    lines.push(make("label", "note", `Downloading ${name}: ${megabytes(bytes)} of ${of ? megabytes(of) : "?"}`, bar));
  }
  const failures = Object.entries(health.failed ?? {}).map(([name, why]) => note(`${name}: ${why}`));
  if (failures.length) lines.push(make("details", "", make("summary", "note", "Why Laya did not load"), ...failures));
  byId("details").replaceChildren(...lines);
}

async function offerAnswerers() {
  const { reply } = await call("/v1/models");
  const offered = [...byId("answerers").querySelectorAll("input")].map((box) => box.value);
  for (const { name, description } of reply.models ?? []) {
    if (offered.includes(name) || SAME_AS_AUTO.includes(name)) continue;
    const box = Object.assign(make("input", ""), { type: "checkbox", value: name, checked: name === "auto" });
    byId("answerers").append(Object.assign(make("label", "inline", box, ` ${name}`), { title: description }));
  }
}

// Building a request

const questionBoxes = () => [...byId("questions").children];
let questionsMade = 0;

function addQuestion(type = "noul", instructions = "", options = "") {
  const box = byId("question").content.firstElementChild.cloneNode(true);
  const fields = box.elements;
  const note = Object.assign(box.querySelector(".error"), { id: `question-error-${++questionsMade}` });
  const showOptions = () => {
    box.querySelector(".options").hidden = fields.type.value === "noul";
    box.querySelector(".options span").textContent = OPTION_LABELS[fields.type.value] ?? "";
  };
  for (const [name, value] of Object.entries({ type, instructions, options })) {
    fields[name].value = value;
    fields[name].setAttribute("aria-describedby", note.id);
  }
  fields.type.addEventListener("change", showOptions);
  box.querySelector("button").addEventListener("click", () => {
    box.remove();
    renumber();
    byId("add").focus();
  });
  showOptions();
  byId("questions").append(box);
  renumber();
  return box;
}

function renumber() {
  questionBoxes().forEach((box, index, all) => {
    box.querySelector("legend").textContent = `Question ${index + 1}`;
    box.querySelector("button").hidden = all.length === 1;
  });
}

function readQuestion(box) {
  const { type, instructions, options } = box.elements;
  const note = box.querySelector(".error");
  const question = { type: type.value, instructions: instructions.value.trim() };
  if (question.type === "noul") {
    if (!question.instructions) complain(instructions, note, "Type a question.");
    return question;
  }
  const criteria = options.value.split(/[,，]/).map((option) => option.trim()).filter(Boolean);
  if (criteria.length < 2) complain(options, note, "Give at least two, with commas between them.");
  else if (new Set(criteria).size < criteria.length) complain(options, note, "Give each one only once.");
  return { ...question, criteria };
}

function showCode(body) {
  const url = `${location.origin}/v1/systemone`;
  const json = JSON.stringify(body, null, 2);
  const needsKey = JSON.parse(shownHealth || "{}").needs_key;
  const header = needsKey ? ' -H "Authorization: Bearer $LAYA_SIDECAR_API_KEY"' : "";
  byId("curl").textContent = `curl ${url}${header} -d '${json.replaceAll("'", "'\\''")}'`;
  // The request holds only strings, lists and objects, which Python spells as JSON does.
  byId("python").textContent = [
    `import json${needsKey ? ", os" : ""}, urllib.request`,
    "",
    `body = ${json}`,
    `request = urllib.request.Request("${url}", json.dumps(body).encode())`,
    ...(needsKey ? ['request.add_header("Authorization", "Bearer " + os.environ["LAYA_SIDECAR_API_KEY"])'] : []),
    'print(json.load(urllib.request.urlopen(request))["answers"])',
  ].join("\n");
  byId("code").hidden = false;
  byId("copied").textContent = "";
}

async function copy(name) {
  try {
    await navigator.clipboard.writeText(byId(name).textContent);
    byId("copied").textContent = "Copied.";
  } catch {
    byId(name).closest("details").open = true;
    getSelection().selectAllChildren(byId(name));
    byId("copied").textContent = "The browser allows no copying here, so it is selected for you.";
  }
}

// Asking

let latestAsk = 0;

async function ask(event) {
  event?.preventDefault();
  const form = byId("ask");
  clearComplaints(form);
  const state = byId("text").value;
  if (!state.trim()) complain(byId("text"), byId("text-error"), "Type or paste a text to ask about.");
  const boxes = questionBoxes();
  const questions = Object.fromEntries(boxes.map((box, index) => [`q${index + 1}`, readQuestion(box)]));
  const answerers = [...byId("answerers").querySelectorAll("input")];
  const models = answerers.length ? answerers.filter((box) => box.checked).map((box) => box.value) : ["auto"];
  if (!models.length) complain(answerers[0], byId("answerers-error"), "Tick at least one.");
  if (form.querySelector("[aria-invalid]")) return;

  showCode({ model: models[0], state, questions });
  const turn = ++latestAsk;
  const cards = models.map((model) => make("div", "panel", make("p", "note", `Asking ${model}…`)));
  byId("answers").replaceChildren(...cards);
  // One at a time, so that no answerer's time includes a wait for another.
  for (const [index, model] of models.entries()) {
    const { ok, reply, ms } = await call("/v1/systemone", { model, state, questions });
    if (turn !== latestAsk) return;
    const title = models.length > 1 ? [make("h3", "", model)] : [];
    cards[index].replaceChildren(...title, ...(ok ? answered(questions, reply, ms) : refused(reply, boxes)));
  }
}

function refused(reply, boxes) {
  const { words, place } = problemOf(reply);
  const box = boxes[place.match(/questions\.q(\d+)/)?.[1] - 1];
  if (box) complain(box.elements.instructions, box.querySelector(".error"), words.replace(`${place}: `, ""));
  else if (/state|body is over/.test(place)) complain(byId("text"), byId("text-error"), words);
  else complain(null, byId("ask-error"), words);
  return [make("p", "", `No answer: ${words}`)];
}

function answered(questions, reply, ms) {
  const parts = Object.entries(questions).flatMap(([id, question]) => {
    const answer = reply.answers[id];
    const shares = question.type === "noul"
      ? [["yes", answer.noul], ["no", 1 - answer.noul]]
      : question.criteria.map((name, level) => [name, answer.probabilities[question.type === "score" ? level : name]]);
    const other = reply.answered_by[id] === reply.model ? [] : [make("p", "note", `By ${reply.answered_by[id]}.`)];
    return [make("h4", "", question.instructions || "Which fits?"), bars(shares), ...other, ...cuts(reply.usage.truncation[id])];
  });
  const whole = reply.usage.truncated ? "" : "Nothing was cut.";
  const why = WHY_ANOTHER[reply.routing.reason] ?? "";
  return [...parts, make("p", "note", `Answered by ${reply.model} in ${Math.round(ms)} ms. ${whole} ${why}`)];
}

function cuts(lost = {}) {
  const counts = {
    "the text": lost.state_tokens_dropped,
    "the question": lost.instruction_tokens_dropped,
    "the options": lost.option_tokens_dropped,
  };
  return Object.entries(counts).filter(([, count]) => count).map(([part, count]) =>
    make("p", "", `Too long: ${count} tokens (pieces of words) of ${part} were cut and not read.`));
}

// The router's dry run

async function route(event) {
  event.preventDefault();
  clearComplaints(byId("route"));
  const content = byId("prompt").value;
  const fail = (words) => {
    byId("routed").replaceChildren();
    complain(byId("prompt"), byId("prompt-error"), words);
  };
  if (!content.trim()) return fail("Type or paste a prompt.");
  byId("routed").replaceChildren(make("p", "note", "Deciding…"));
  const { ok, reply } = await call("/route", { messages: [{ role: "user", content }] });
  if (!ok) return fail(problemOf(reply).words);
  const lines = [reply.private ? `It is private, as ${reply.private_reason}.` : "Nothing private was found in it."];
  if (reply.signals) {
    const { primary, complexity, risk } = reply.signals;
    lines.push(`Its topic is ${primary}, its complexity ${complexity} of 3 and its risk ${risk} of 2, `
      + `so it needs a model with a skill of ${reply.required_skill} on a scale to 1.`);
  }
  const candidates = reply.candidates.map(({ id, skill, why }) =>
    make("li", "", `${id}: skill ${skill.toFixed(2)}, ${why || "good enough"}`));
  const verdict = reply.model ? `It would go to ${reply.model}: ${reply.reason}.` : reply.error;
  byId("routed").replaceChildren(make("div", "panel",
    make("h3", "", verdict), ...lines.map((line) => make("p", "", line)), make("ul", "", ...candidates)));
}

for (const [name, { text, questions }] of Object.entries(EXAMPLES)) {
  const button = Object.assign(make("button", "", name), { type: "button" });
  button.addEventListener("click", () => {
    byId("text").value = text;
    byId("questions").replaceChildren();
    for (const question of questions) addQuestion(...question);
    ask();
  });
  byId("examples").append(button);
}
for (const button of document.querySelectorAll("[data-copies]")) {
  button.addEventListener("click", () => copy(button.dataset.copies));
}
byId("add").addEventListener("click", () => addQuestion().elements.instructions.focus());
byId("ask").addEventListener("submit", ask);
byId("route").addEventListener("submit", route);
addQuestion("choice", "Is this good news or bad news?", "good news, bad news, neither");
watch();
