// Keeps agents awake that were given a name, since a script may be about to prompt them.
//
//   [rules.javascript-rule.settings]
//   prefix = "worker-"    # only names that start so; without it, any name

/** @import { Pane, Verdict } from "hibernate:policy/advice@0.1.2" */

let prefix = "";

export const advice = {
  /** @param {string} json */
  configure(json) {
    for (const [key, value] of Object.entries(JSON.parse(json))) {
      if (key !== "prefix") throw settingsError(key, "the only key is `prefix`");
      if (typeof value !== "string") throw settingsError(key, "write text in quotes");
      prefix = value;
    }
  },

  /**
   * @param {Pane} pane
   * @returns {Verdict}
   */
  judge(pane) {
    const name = pane.name();
    return name?.startsWith(prefix)
      ? { tag: "keep-awake", val: `it is the named agent ${name}` }
      : { tag: "no-opinion" };
  },
};

/**
 * @param {string} key
 * @param {string} message
 */
function settingsError(key, message) {
  return Object.assign(new Error(message), { payload: { key: [key], message } });
}
