// The page's addresses, such as #/cable/leaf3/17?colour=errors. All that a view shows follows from
// its address, so that an address can be shared.

function decode(word) {
  try {
    return decodeURIComponent(word);
  } catch {
    return word; // A % that somebody has typed.
  }
}

export function here() {
  const [path, query = ""] = location.hash.replace(/^#\/?/, "").split(/\?(.*)/s);
  const [view, ...words] = path.split("/").map(decode);
  return { path, view, words, params: new URLSearchParams(query) };
}

function join(path, params) {
  const query = String(params);
  return `#/${path}${query === "" ? "" : "?"}${query}`;
}

// The map keeps its colours from one view to the next.
export function addressOf(words, params = {}) {
  const colour = here().params.get("colour");
  return join(words.map(encodeURIComponent).join("/"),
    new URLSearchParams({ ...params, ...colour && { colour } }));
}

// Typing in a filter adds nothing to the browser's history.
export function setParam(name, value) {
  const { path, params } = here();
  if (value === "") params.delete(name);
  else params.set(name, value);
  history.replaceState(null, "", join(path, params));
}
