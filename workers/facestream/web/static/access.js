// Signing in and out.
import { next, pause, request, token, Unauthorised } from "./api.js";
import { byId } from "./dom.js";

const form = byId("sign-in");

// Returns once the server lets this tab in.
export async function signIn(onError) {
  for (;;) {
    try {
      await request("access");
      form.remove();
      byId("sign-out").hidden = !token.get();
      return;
    } catch (error) {
      onError(error);
      await (error instanceof Unauthorised ? askForToken() : pause(1000));
    }
  }
}

async function askForToken() {
  byId("refused").hidden = token.get() === null;
  token.forget();
  form.hidden = false;
  byId("token").select();
  await next(form, "submit");
  token.keep(byId("token").value, byId("remember").checked);
}

// Loading afresh leaves nothing behind. The page is emptied first, in case the server is out of reach by then.
export function lock() {
  document.title = "facestream";
  document.body.replaceChildren();
  location.reload();
}

form.addEventListener("submit", (event) => event.preventDefault());
byId("sign-out").addEventListener("click", () => {
  token.forget();
  lock();
});
// Another tab has signed out of this device.
addEventListener("storage", (event) => event.oldValue && !token.get() && !form.isConnected && lock());
