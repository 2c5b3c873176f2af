// Requests to the server.

const TOKEN = "dbt-bcp.token";

export class Refusal extends Error {
  /** `status` is 0 if the server gave no answer. */
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

export const rememberToken = (token) => localStorage.setItem(TOKEN, token);

/** `path` is below /api. A `body` goes as JSON, unless it is a file. Gives the `Response`. */
export async function request(method, path, { query = {}, body } = {}) {
  const token = localStorage.getItem(TOKEN);
  const headers = token ? { authorization: `Bearer ${token.replace(/[^!-~]/g, "")}` } : {};
  if (body !== undefined && !(body instanceof Blob)) {
    headers["content-type"] = "application/json";
    body = JSON.stringify(body);
  }
  const stated = Object.entries(query).filter(([, value]) => value != null && value !== "");
  let response;
  try {
    response = await fetch(`api/${path}?${new URLSearchParams(stated)}`, { method, headers, body });
  } catch {
    throw new Refusal(0, "The server does not answer. Is dbt-bcp serve still running?");
  }
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  const fallback = `The server failed (${response.status}). Its terminal says why.`;
  throw new Refusal(response.status, problem.detail ?? fallback);
}

export const send = async (...parts) => (await request(...parts)).json();
export const get = (path, query) => send("GET", path, { query });
export const post = (path, body, query) => send("POST", path, { body, query });

/** The path of one item of a collection. */
export const item = (collection, name) => `${collection}/${encodeURIComponent(name)}`;
