// One floor from above, in metres. Leaflet takes y before x.

import "leaflet";
import { html } from "parts";
import { useEffect, useRef } from "preact/hooks";

const { L } = window;
const STOREY = 2;
const MOST_NAMED = 12; // marks, beyond which a name shows only under the pointer
const spot = ([x, y]) => [y, x];

/** Leaflet would take a string for HTML. */
const label = (text) => Object.assign(document.createElement("bdi"), { textContent: text });

export function isOn(level, frame) {
  const { pose, run } = frame;
  if (!pose || pose.frame_id !== level.frame_id) return false;
  const rise = pose.position[2] - level.height;
  return level.runs.includes(run) && rise > -STOREY / 2 && rise < STOREY;
}

/** Return the gaps that lie between two waypoints. */
export function gapsBetween(route, one, next) {
  return route.gaps.filter((gap) => gap.offset < next.offset && gap.offset + gap.end - gap.start > one.offset);
}

export function changeMarks(changes, level, link = () => null) {
  return changes.flatMap((change) => {
    const sides = [[change.before, change.old_position], [change.after, change.new_position]];
    const placed = sides.filter(([frame, position]) => position && isOn(level, frame)).map((side) => side[1]);
    const hasNone = !change.old_position && !change.new_position && isOn(level, change.after);
    const position = hasNone ? change.after.position : placed.at(-1);
    const mark = { tone: change.kind, text: `${change.thing.name}: ${change.kind}`, link: link(change), large: true };
    return position ? [{ ...mark, position, from: placed.length > 1 ? placed[0] : null }] : [];
  });
}

function routeLayer(route, index, plan) {
  const lines = { track: [], gap: [] };
  const last = new Map();
  for (const next of route.waypoints) {
    const one = last.get(next.run);
    if (one?.level === index && next.level === index) {
      lines[gapsBetween(route, one, next).length ? "gap" : "track"].push([[one.y, one.x], [next.y, next.x]]);
    }
    last.set(next.run, next);
  }
  const places = route.levels[index].places.map((place) =>
    L.circle(spot(place.pose.position), { radius: place.radius, className: "place", interactive: false })
      .bindTooltip(label(place.name), { permanent: true, direction: "center", className: "place-name" }),
  );
  return L.layerGroup([
    ...(plan ? [L.imageOverlay(plan.address, plan.corners.map(spot), { className: "plan", pane: "tilePane" })] : []),
    ...places,
    ...Object.entries(lines).map(([className, legs]) => L.polyline(legs, { className, interactive: false })),
  ]);
}

function marksLayer(marks) {
  const hasRoom = marks.length <= MOST_NAMED && innerWidth > 900;
  const names = hasRoom ? { permanent: true, direction: "top", className: "mark-name" } : {};
  return L.layerGroup(marks.flatMap(({ position, from, tone, text, link, large }) => {
    const options = { radius: large ? 8 : 5, className: `mark ${tone}`, bubblingMouseEvents: !link };
    const dot = L.circleMarker(spot(position), options).bindTooltip(label(text), names);
    if (link) dot.on("click", () => location.assign(link));
    const way = from && L.polyline([spot(from), spot(position)], { className: `way ${tone}`, interactive: false });
    return way ? [way, dot] : [dot];
  }));
}

function pointerLayer(robot, picked) {
  const layers = picked ? [L.circleMarker(spot(picked), { radius: 9, className: "picked", interactive: false })] : [];
  if (robot) {
    const arrow = document.createElement("div");
    arrow.style.rotate = `${-robot.heading}rad`;
    const icon = L.divIcon({ html: arrow, className: "robot", iconSize: [22, 22] });
    layers.push(L.marker([robot.y, robot.x], { icon, interactive: false, keyboard: false }));
  }
  return L.layerGroup(layers);
}

/** `marks` have a position, a tone, a text, and perhaps a link and a position that they came `from`. */
export function FloorMap({ route, level, plan, marks, robot, picked, onPick, onMove }) {
  const element = useRef();
  const map = useRef();
  const handlers = useRef();
  handlers.current = { onPick, onMove };

  useEffect(() => {
    const options = { crs: L.CRS.Simple, minZoom: -8, maxZoom: 9, zoomSnap: 0.25, zoomAnimation: false, fadeAnimation: false };
    const made = L.map(element.current, { ...options, attributionControl: false, scrollWheelZoom: !!onPick });
    L.control.scale({ imperial: false }).addTo(made);
    made.on("click", ({ latlng }) => handlers.current.onPick?.([latlng.lng, latlng.lat]));
    made.on("moveend", () => {
      const { lat, lng } = made.getCenter();
      const radius = made.distance(made.getCenter(), made.getBounds().getNorthEast());
      handlers.current.onMove?.({ x: lng, y: lat, radius });
    });
    map.current = made;
    return () => made.remove();
  }, []);

  const { frame_id, map_id, height, runs } = route.levels[level];
  useEffect(() => {
    const passed = route.waypoints.filter((one) => one.level === level).map((one) => [one.y, one.x]);
    const bounds = L.latLngBounds([...passed, ...marks.map((mark) => spot(mark.position))]);
    const margin = 2; // metres, for the things beside the route
    bounds.extend([bounds.getSouth() - margin, bounds.getWest() - margin]);
    bounds.extend([bounds.getNorth() + margin, bounds.getEast() + margin]);
    map.current.fitBounds(bounds, { animate: false });
  }, [frame_id, map_id, Math.round(height), runs.join()]);

  const useLayer = (make, inputs) => useEffect(() => {
    const layer = make().addTo(map.current);
    return () => layer.remove();
  }, inputs);
  useLayer(() => routeLayer(route, level, plan), [route, level, plan?.address]);
  useLayer(() => marksLayer(marks), [route, marks]);
  useLayer(() => pointerLayer(robot, picked), [robot, picked]);
  return html`<div class="map" ref=${element} role="application" aria-label="The route, from above" />`;
}

export function Legend({ route, marks }) {
  const tones = ["route", ...(route.gaps.length ? ["gap"] : []), ...new Set(marks.map((mark) => mark.tone))];
  return html`<p class="legend">${tones.map((tone) => html`<span class=${tone}>${tone}</span>`)}</p>`;
}
