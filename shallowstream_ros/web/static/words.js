// Numbers and times as a person reads them.

const WALL_CLOCK = 1e9; // an earlier stamp counts from a boot, or from the start of a video

export const percent = (share) => `${Math.round(100 * share)}%`;
export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
export const point = ([x, y]) => `x ${x.toFixed(1)}, y ${y.toFixed(1)}`;
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export function size(bytes) {
  return bytes < 2 ** 30 ? `${Math.ceil(bytes / 2 ** 20)} MiB` : `${(bytes / 2 ** 30).toFixed(1)} GiB`;
}

export function length(seconds) {
  if (seconds < 120) return `${Math.round(seconds)} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

/** Tell the time of a stamp. Without a wall clock, it is told from a frame that has an offset. */
export function when(frame, stamp = frame.stamp) {
  if (stamp >= WALL_CLOCK) {
    const date = new Date(1000 * stamp);
    const year = date.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
    const day = date.toLocaleDateString([], { year, month: "short", day: "numeric" });
    return `${day} ${date.toLocaleTimeString([], { hourCycle: "h23" })}`;
  }
  const seconds = Math.max(0, Math.floor(frame.offset + stamp - frame.stamp));
  return `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")} in`;
}

export function roundName(round) {
  return `Round ${round.number}: ${when({ stamp: round.start, offset: round.offset })}, ${length(round.duration)}`;
}

export function levelName(level, levels) {
  const space = level.map_id ? `Map ${level.map_id}` : `${level.frame_id}, run ${level.runs[0]}`;
  const floors = levels.filter((other) => other.frame_id === level.frame_id && other.map_id === level.map_id);
  return level.map_id && floors.length > 1 ? `${space}, floor at ${level.height.toFixed(1)} m` : space;
}

export function whereabouts(sighting) {
  const spot = sighting.position && point(sighting.position);
  return [sighting.place, spot].filter(Boolean).join(" · ");
}

export function gapName(gap) {
  return `${length(gap.missing)} ${gap.cause}, from ${when({ stamp: gap.start, offset: gap.offset })} (${gap.camera})`;
}
