// Asking the server for a simulation.

import { post } from "../api.js";

export const simulation = (scenario, query = {}) =>
  post("simulation", scenario, { order: "worst", ...query });

/** A page of one of the lists of a simulation that is on the screen. */
export const pageOf = async (scenario, list, query) =>
  (await simulation(scenario, { reuse: true, ...query }))[list];
