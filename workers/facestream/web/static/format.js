// Numbers and times as people read them.

export const number = (value) =>
  value.toLocaleString("en", value < 10 ? { maximumSignificantDigits: 2 } : { maximumFractionDigits: 0 });

export const percent = (share) => `${share > 0 && share < 0.001 ? "<0.1" : number(share * 100)}%`;

export function duration(seconds) {
  if (seconds == null) return "–";
  if (seconds < 1) return `${number(seconds * 1000)} ms`;
  if (seconds < 120) return `${number(seconds)} s`;
  return seconds < 7200 ? `${number(seconds / 60)} min` : `${number(seconds / 3600)} h`;
}

// The time, with its day unless that is today, and its year unless that is this one.
export function moment(date) {
  const now = new Date();
  const time = date.toLocaleTimeString(undefined, { hourCycle: "h23" });
  if (date.toDateString() === now.toDateString()) return time;
  const year = date.getFullYear() === now.getFullYear() ? undefined : "numeric";
  return `${date.toLocaleDateString(undefined, { day: "numeric", month: "short", year })}, ${time}`;
}
