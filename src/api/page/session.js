// Signing in with a token, and out.
import { isSignedIn, signIn, signOut } from "./api.js";
import { ownMember, pageOf } from "./cluster.js";
import { byId, fill, html } from "./dom.js";
import { note, section } from "./parts.js";

let failure = "";

// 'what' is what a token would show. No token is ever sent where others could read it.
export function signInForm(what) {
  const secure = ownMember() && pageOf(ownMember(), "https:");
  return section("session", "Sign in", {}, html("p", {}, `${what} a token.`), isSecureContext ? [
    html("form", { id: "sign-in" },
      html("input", { id: "token", type: "password", placeholder: "qsm_…", "aria-label": "Token", autocomplete: "off", required: "" }),
      html("button", {}, "Sign in")),
    html("p", { id: "failure", class: "failed", role: "alert" }, failure),
    note("Make one with ", html("code", {}, "qsmctl token create NAME --role read"), ". The page only reads, whatever the role."),
  ] : note("This connection is not encrypted, so it takes none. Open the page ",
    secure ? html("a", { href: secure }, "over HTTPS") : "at the address of the member's api setting", ", or through an SSH tunnel."));
}

export async function sessionView() {
  return { title: "Sign in", above: isSignedIn() ?
    section("session", "Signed in", {}, html("p", {}, "This tab holds a token."), html("button", { id: "sign-out" }, "Sign out")) :
    signInForm("Tenants, jobs, the members of partitions and the audit trail need") };
}

export function watchSession(onChange) {
  document.addEventListener("submit", async (event) => {
    event.preventDefault();
    const token = byId("token").value.trim();
    try {
      if (!/^[!-~]+$/.test(token)) throw new Error("that is no token");
      await signIn(token);
      failure = "";
      onChange();
    } catch (error) {
      failure = `Not signed in: ${error.message}.`;
      fill("failure", failure);
    }
  });
  document.addEventListener("click", ({ target }) => {
    if (target !== byId("sign-out")) return;
    signOut();
    onChange();
  });
}
