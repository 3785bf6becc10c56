// Ask, in words or with a picture.

import { Caveats, Empty, Frame, html, Note, Tag } from "parts";
import { useEffect, useState } from "preact/hooks";
import { CopyGoal, Failure, go, link, Loading, post, send, submitted } from "server";
import { count, gapName, percent, when, whereabouts } from "words";

const EXAMPLES = ["What have you seen?", "What has changed since the last round?", "How far have you driven?"];
const VERDICTS = { yes: ["good", "yes"], no: ["", "no"], unknown: ["warn", "cannot tell"] };
const LONGEST_SIDE = 1024; // of a picture that is sent

async function* lines(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let part = await reader.read(); !part.done; part = await reader.read()) {
    const whole = (rest + part.value).split("\n");
    rest = whole.pop();
    yield* whole.map((line) => JSON.parse(line));
  }
}

async function askInWords(question, signal, show) {
  let text = "";
  for await (const line of lines(await post("ask", { question }, signal))) {
    if (line.error) throw new Error(line.error);
    if (line.answer) return show({ reply: line.answer });
    show({ text: (text += line.text) });
  }
  throw new Error("The reply broke off.");
}

async function askWithPicture(file, signal, show) {
  const picture = await createImageBitmap(file).catch(() => {
    throw new Error(`${file.name} is not a picture that this browser can read.`);
  });
  const scale = Math.min(1, LONGEST_SIDE / Math.max(picture.width, picture.height));
  const canvas = new OffscreenCanvas(Math.ceil(scale * picture.width), Math.ceil(scale * picture.height));
  const pen = canvas.getContext("2d");
  pen.fillStyle = "white"; // a JPEG has no transparency
  pen.fillRect(0, 0, canvas.width, canvas.height);
  pen.drawImage(picture, 0, 0, canvas.width, canvas.height);
  const body = await canvas.convertToBlob({ type: "image/jpeg", quality: 0.9 });
  const found = await (await send("find", {}, { method: "POST", body, signal })).json();
  const texts = {
    yes: `I found ${count(found.sightings.length, "sighting")} of something like that.`,
    no: "I have not seen that.",
    unknown: "I cannot tell whether I have seen that.",
  };
  show({ reply: { ...found, text: texts[found.verdict], understood: `what ${file.name} shows`, unread: [], evidence: [] } });
}

function Exhibit({ frame, sighting }) {
  return html`<figure class="panel">
    <${Frame} frame=${frame} alt="Evidence" />
    <figcaption>
      <strong>${frame.id ? when(frame) : "In view now"}</strong>${" "}
      ${sighting?.gone && html`<${Tag} tone="gone">gone since<//>`}<br />
      ${[sighting && whereabouts(sighting), frame.source].filter(Boolean).join(" · ")}
    </figcaption>
    <div class="row">
      ${frame.id > 0 && html`<a href=${link("map", { time: frame.offset, camera: frame.camera })}>On the map</a>`}
      ${sighting?.thing > 0 && html`<a href=${link(`things/${sighting.thing}`)}>Its history</a>`}
      ${sighting && html`<${CopyGoal} pose=${sighting.goal} whyNot=${sighting.no_goal} />`}
    </div>
  </figure>`;
}

function Reply({ reply }) {
  const [tone, verdict] = VERDICTS[reply.verdict] ?? [];
  const sighted = reply.sightings.map((sighting) => sighting.evidence.id);
  const others = reply.evidence.filter((frame) => !sighted.includes(frame.id));
  return html`
    <section class="panel">
      <p class="answer" dir="auto" role="status">${reply.text}</p>
      <p class="row">
        ${verdict && html`<${Tag} tone=${tone}>${verdict}<//>`}
        ${reply.verdict !== "unknown" && reply.confidence > 0 && html`<span>${percent(Math.min(reply.confidence, 0.99))} sure</span>`}
        ${reply.understood && html`<span class="quiet">Understood as: <bdi>${reply.understood}</bdi></span>`}
      </p>
      ${reply.unread.length > 0 &&
      html`<p class="row unread">Could not use: ${reply.unread.map((word) => html`<mark>${word}</mark>`)}</p>`}
    </section>
    <${Caveats} reply=${reply} waiting="indexed" />
    ${reply.gaps.length > 0 &&
    html`<${Note}>The memory has ${count(reply.gaps.length, "gap")} there, such as ${gapName(reply.gaps[0])}.<//>`}
    ${reply.found === false && others.length > 0 && html`<h2>The closest frames, which may not show it</h2>`}
    <div class="grid wide">
      ${reply.sightings.map((sighting) => html`<${Exhibit} frame=${sighting.evidence} sighting=${sighting} />`)}
      ${others.map((frame) => html`<${Exhibit} frame=${frame} />`)}
    </div>
  `;
}

export function AskView({ values: { q = "" } }) {
  const [file, setFile] = useState(null);
  const [tries, setTries] = useState(0);
  const [state, setState] = useState({});
  useEffect(() => void (q && setFile(null)), [q]);
  useEffect(() => {
    const stop = new AbortController();
    const show = (news) => stop.signal.aborted || setState(news);
    setState({});
    const asking = q ? askInWords(q, stop.signal, show) : file && askWithPicture(file, stop.signal, show);
    asking?.catch((error) => show({ error: error.message }));
    return () => stop.abort();
  }, [q, !q && file, tries]);

  const again = () => setTries(tries + 1);
  const ask = submitted(({ question }) => (question === q ? again() : go("ask", { q: question })));
  function choose({ target }) {
    setFile(target.files[0]);
    target.value = "";
    go("ask");
  }
  let outcome = html`<${Loading}>Looking<//>`;
  if (state.error) outcome = html`<${Failure} error=${state.error} retry=${again} />`;
  else if (state.reply) outcome = html`<${Reply} reply=${state.reply} />`;
  else if (state.text) outcome = html`<section class="panel"><p class="answer" dir="auto">${state.text}</p></section>`;
  else if (!q && !file) {
    outcome = html`<${Empty}>Ask where something is, whether it was seen, or what a sign says. Or try:
      ${EXAMPLES.map((example) => html`<a href=${link("ask", { q: example })}>${example}</a>`)}
    <//>`;
  }
  return html`
    <form class="row" onSubmit=${ask}>
      <input key=${q} name="question" class="grow large" defaultValue=${q} required maxlength="2000" dir="auto"
        autocomplete="off" aria-label="Question" placeholder="Where is the ladder?" ref=${focus} />
      <button class="primary large">Ask</button>
      <label class="button large">With a picture<input type="file" accept="image/*" onChange=${choose} /></label>
    </form>
    ${outcome}
  `;
}

/** On a phone, that would open the keyboard over the reply. */
function focus(input) {
  if (matchMedia("(pointer: fine)").matches) input?.focus();
}
