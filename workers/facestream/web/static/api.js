// Requests to the server. The token travels in a header, never in a URL that a proxy would log.

export class Unauthorised extends Error {}

export const NO_ANSWER = "facestream does not answer";

export const token = {
  get: () => sessionStorage.getItem("token") ?? localStorage.getItem("token"),
  keep: (text, onDevice) => (onDevice ? localStorage : sessionStorage).setItem("token", text.trim()),
  forget: () => [sessionStorage, localStorage].forEach((storage) => storage.removeItem("token")),
};

export async function request(path, body) {
  // A header holds bytes, so the token goes as UTF-8, as any other client sends it.
  const bearer = token.get() && String.fromCharCode(...new TextEncoder().encode(token.get()));
  const response = await fetch(`api/${path}`, {
    method: body ? "POST" : "GET",
    body: body && JSON.stringify(body),
    headers: { "Content-Type": "application/json", ...(bearer && { Authorization: `Bearer ${bearer}` }) },
    signal: AbortSignal.timeout(8000),
  }).catch(() => {
    throw new Error(NO_ANSWER);
  });
  if (response.status === 401) throw new Unauthorised("the token was refused");
  // facestream explains itself in plain text. Any other error, and any HTML, comes from a proxy.
  const [type] = (response.headers.get("Content-Type") ?? "").split(";");
  if (response.ok && type !== "text/html") return response;
  if (type === "text/plain") throw new Error((await response.text()).trim());
  throw new Error(`${NO_ANSWER} behind its proxy (HTTP ${response.status})`);
}

export const call = async (path, body) => (await request(path, body)).json();

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export const next = (target, type) => new Promise((resolve) => target.addEventListener(type, resolve, { once: true }));

// Runs `step` for ever, one at a time, and not at all in a hidden tab: then the pipeline stops making pictures.
export async function repeat(step, pauseMs, onError = () => {}) {
  for (;;) {
    if (document.hidden) await next(document, "visibilitychange");
    try {
      await step();
      await pause(pauseMs);
    } catch (error) {
      onError(error);
      await pause(1000);
    }
  }
}
