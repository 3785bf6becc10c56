// The route of a round, on a map and on a line to scrub along. Without poses there is only the line.

import { changeMarks, FloorMap, gapsBetween, isOn, Legend } from "map";
import { Caveats, Empty, html, Note, Picture } from "parts";
import { createContext } from "preact";
import { useContext, useEffect, useMemo, useState } from "preact/hooks";
import { address, Choice, CopyGoal, Failure, go, link, Loaded, post, site, submitted, useAction, useLoad } from "server";
import { ThingCard } from "things-view";
import { count, gapName, levelName, point, roundName, when } from "words";

const MOST_THINGS = 100; // on the map at once
const SIGHT = 5; // metres, from which a thing may have been seen
const STRIP = 12; // pictures

/** Has the loads of the things and the changes, which start before the route has come. */
const Inventory = createContext({});

function nearest(items, distance) {
  const distances = items.map(distance);
  return distances.indexOf(Math.min(...distances));
}

/** Follow a value once it has stopped changing, so that scrubbing does not flood the node. */
function useSettled(value, milliseconds) {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), milliseconds);
    return () => clearTimeout(timer);
  }, [value]);
  return settled;
}

/** A plan that is named as the map comes first. Otherwise the first is taken for the map that the robot is in. */
function planFor(level) {
  const named = site.plans.findIndex((plan) => plan.name === level.map_id);
  return named < 0 && site.plans.length && level.map_id && level.current ? 0 : named;
}

function Floor({ route, index, plan, robot, picked, onPick }) {
  const level = route.levels[index];
  const [view, setView] = useState();
  const { latest, changes } = useContext(Inventory);
  const [firstView, settled] = [useMemo(() => view, [!view]), useSettled(view, 300)];
  const isNarrowed = latest.data?.more && level.current && settled && settled !== firstView;
  const around = isNarrowed && { ...settled, z: level.height, radius: settled.radius + SIGHT, near_frame: level.frame_id };
  const near = useLoad(isNarrowed && "things", { ...around, max_results: MOST_THINGS });
  const things = near.data ?? latest.data;
  const marks = useMemo(() => {
    const changed = (changes.data?.changes ?? []).map((change) => change.thing.id);
    const placed = (things?.things ?? []).filter(
      (thing) => thing.position && isOn(level, thing.sighting.evidence) && !changed.includes(thing.id),
    );
    return [
      ...placed.map(({ id, name, position, text }) => (
        { position, tone: "thing", text: text ? `${name}: ${text}` : name, link: link(`things/${id}`) }
      )),
      ...changeMarks(changes.data?.changes ?? [], level, (change) => link(`things/${change.thing.id}`)),
    ];
  }, [things, changes.data, level]);
  const drawn = site.plans[plan] && { ...site.plans[plan], address: address(`plans/${plan}.png`) };
  return html`<div class="stack" data-loading=${`${latest.loading || changes.loading}`}>
    <${FloorMap} route=${route} level=${index} plan=${drawn} marks=${marks} robot=${robot} picked=${picked}
      onPick=${onPick} onMove=${setView} />
    <${Legend} route=${route} marks=${marks} />
    ${things?.more && html`<p class="quiet">These are the ${MOST_THINGS} things last seen here. Zoom in for others.</p>`}
    ${latest.error && html`<${Note}>Things and changes are not shown: ${latest.error}<//>`}
  </div>`;
}

function Scrubber({ route, at, onChange }) {
  const { waypoints } = route;
  const last = waypoints.length - 1;
  const breaks = useMemo(
    () => waypoints.slice(1).map((next, step) => [step, gapsBetween(route, waypoints[step], next)[0]]),
    [route],
  );
  const mark = ([step, gap]) =>
    gap && html`<i title=${gapName(gap)} style=${{ left: `${(100 * step) / last}%`, width: `${100 / last}%` }} />`;
  return html`<div class="scrubber">
    <input type="range" min="0" max=${last} value=${at} aria-label="Along the route" aria-valuetext=${when(waypoints[at])}
      onInput=${({ target }) => onChange(+target.value)} />
    <div class="gaps">${breaks.map(mark)}</div>
    <p class="quiet ends"><span>${when(waypoints[0])}</span><span>${when(waypoints[last])}</span></p>
    ${route.gaps.length > 0 &&
    html`<details>
      <summary>${count(route.gaps.length, "gap")}, of which nothing is known</summary>
      <ul>${route.gaps.map((gap) => html`<li>${gapName(gap)}</li>`)}</ul>
    </details>`}
    ${route.keyframes > waypoints.length &&
    html`<p class="quiet">These are ${waypoints.length} of ${count(route.keyframes, "keyframe")}, at even steps.</p>`}
  </div>`;
}

function Naming({ level, position, onNamed }) {
  const { run, busy, error } = useAction();
  const name = submitted(({ name, radius }, form) => {
    const place = { name, radius: +radius, frame_id: level.frame_id, position: [...position, level.height] };
    run(() => post("places", place).then(() => form.reset()).then(onNamed));
  });
  const remove = (name) => confirm(`Remove the place “${name}”?`) && run(() => post("places", { name, remove: true }).then(onNamed));
  const here = level.places.filter(({ pose, radius }) => Math.hypot(...position.map((value, at) => value - pose.position[at])) <= radius);
  return html`
    <form class="row" onSubmit=${name}>
      <input name="name" class="grow" required maxlength="100" aria-label="Place's name" placeholder="Name this place" dir="auto" />
      <label class="row"><input name="radius" type="number" min="0.1" step="any" defaultValue="2" aria-label="Radius in metres" /> m</label>
      <button disabled=${busy}>Name it</button>
    </form>
    ${here.length > 0 &&
    html`<div class="row">${here.map(({ name }) => html`<button type="button" onClick=${() => remove(name)}>Remove “${name}”</button>`)}</div>`}
    <${Failure} error=${error} />
  `;
}

function Moment({ waypoint, level, picked, onNamed }) {
  const { id, x, y, heading } = waypoint;
  const shown = useSettled(id, 40);
  const frame = useSettled(id, 300);
  const things = useLoad(useContext(Inventory).isKept && "things", { frame, include_gone: true });
  const orientation = [0, 0, Math.sin(heading / 2), Math.cos(heading / 2)];
  const goal = level?.current && { frame_id: level.frame_id, position: [x, y, level.height], orientation };
  const seen = frame === id && !things.loading ? (things.data?.things ?? []) : [];
  return html`<aside class="panel moment">
    <${Picture} frame=${{ id: shown }} alt="What the camera saw" />
    <p><strong>${when(waypoint)}</strong><br /><span class="quiet">${level && `${point([x, y])} · `}${waypoint.camera}</span></p>
    ${level && html`<${CopyGoal} pose=${goal} whyNot="the robot is in another map now, or its odometry has started again" />`}
    ${level?.current && !site.readOnly && html`<${Naming} level=${level} position=${picked ?? [x, y]} onNamed=${onNamed} />`}
    <div class="grid small">${seen.map((thing) => html`<${ThingCard} key=${thing.id} thing=${thing} />`)}</div>
  </aside>`;
}

function Strip({ waypoints, onChoose }) {
  const shown = Math.min(STRIP, waypoints.length);
  const steps = Array.from({ length: shown }, (_, n) => Math.round((n * (waypoints.length - 1)) / (shown - 1 || 1)));
  return html`<div class="stack">
    <p class="quiet">No frame here has a pose, so this is a timeline.</p>
    <div class="grid strip">
      ${steps.map((step) => html`<button type="button" onClick=${() => onChoose(step)}>
        <${Picture} frame=${waypoints[step]} alt="" /><span class="quiet">${when(waypoints[step])}</span>
      </button>`)}
    </div>
  </div>`;
}

function RouteView({ route, time, controls, onNamed }) {
  const { waypoints, levels } = route;
  const [offset, setOffset] = useState(time ?? 0);
  const [picked, setPicked] = useState(null);
  const [plans, setPlans] = useState({});
  const at = nearest(waypoints, (one) => Math.abs(one.offset - offset));
  const waypoint = waypoints[at];
  const index = waypoints[nearest(waypoints, (one) => (one.level < 0 ? Infinity : Math.abs(one.offset - offset)))].level;
  function move(step, position = null) {
    setOffset(waypoints[step].offset);
    setPicked(position);
  }
  const pick = ([x, y]) => move(nearest(waypoints, (one) => (one.level === index ? Math.hypot(one.x - x, one.y - y) : Infinity)), [x, y]);
  const plan = index < 0 ? -1 : (plans[index] ?? planFor(levels[index]));
  return html`
    <div class="row">
      ${controls}
      ${levels.length > 1 &&
      html`<${Choice} name="Floor" value=${index} options=${levels.map((level, n) => [n, levelName(level, levels)])}
        onChange=${(n) => move(waypoints.findIndex((one) => one.level === +n))} />`}
      ${site.plans.length > 0 && index >= 0 &&
      html`<${Choice} name="Floor plan" value=${plan} onChange=${(n) => setPlans({ ...plans, [index]: +n })}
        options=${[[-1, "No floor plan"], ...site.plans.map(({ name }, n) => [n, `Plan: ${name}`])]} />`}
    </div>
    <${Caveats} reply=${route} />
    <div class="split">
      <div class="panel">
        ${index < 0
          ? html`<${Strip} waypoints=${waypoints} onChoose=${move} />`
          : html`<${Floor} route=${route} index=${index} plan=${plan} picked=${picked} onPick=${pick}
              robot=${waypoint.level === index ? waypoint : null} />`}
        <${Scrubber} route=${route} at=${at} onChange=${move} />
      </div>
      <${Moment} waypoint=${waypoint} level=${levels[waypoint.level]} picked=${picked} onNamed=${onNamed} />
    </div>
  `;
}

function RoundView({ rounds, values, overview, latest }) {
  const { cameras, keeps_things: isKept } = overview;
  const time = values.time && +values.time;
  const chosen = rounds.findLast((one) => one.offset <= (time ?? Infinity)) ?? rounds[0];
  const round = values.round === "all" ? 0 : +(values.round ?? chosen?.number ?? 0);
  const camera = values.camera ?? "";
  const load = useLoad("route", { round, camera });
  const changes = useLoad(isKept && "changes", { round });
  const change = (others) => go("map", { round: round || "all", camera, ...others });
  const controls = html`
    <${Choice} name="Round" value=${round || "all"} onChange=${(number) => change({ round: number })}
      options=${[...rounds.map((one) => [one.number, roundName(one)]).reverse(), ["all", "All rounds"]]} />
    ${cameras.length > 1 &&
    html`<${Choice} name="Camera" value=${camera} onChange=${(name) => change({ camera: name })}
      options=${[["", "All cameras"], ...cameras.map(({ name }) => [name, name])]} />`}
  `;
  const view = (route) =>
    route.waypoints.length
      ? html`<${RouteView} route=${route} time=${time} controls=${controls} onNamed=${load.reload} />`
      : html`<div class="row">${controls}</div><${Empty}>That camera has no frames in this round.<//>`;
  return html`<${Inventory.Provider} value=${{ isKept, latest, changes }}><${Loaded} load=${load}>${view}<//><//>`;
}

export function MapView({ values, overview }) {
  const load = useLoad("rounds");
  const latest = useLoad(overview.keeps_things && "things", { max_results: MOST_THINGS });
  const view = (rounds) =>
    html`<${RoundView} key=${values.time} rounds=${rounds} values=${values} overview=${overview} latest=${latest} />`;
  return html`<${Loaded} load=${load}>${view}<//>`;
}
