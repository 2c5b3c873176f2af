// The API's terms: the tone in which each is shown, and what it means.

export const STATUSES = {
  contradiction: ["bad", "Every row that arrives would fail it"],
  moved: ["good", "Upstream rules fail exactly when it does"],
  partial: ["warn", "Upstream rules catch some of its failures"],
  covered: ["info", "Existing upstream tests guarantee it"],
  proven: ["accent", "The SQL alone guarantees it"],
  kept: ["plain", "It cannot move any further upstream"],
  "at source": ["plain", "It is on a source or a seed already"],
  unsupported: ["doubt", "The test is not understood"],
};

/** What to know before removing a redundant test, by its status. */
export const REMOVAL = {
  moved:
    "Keep a moved test, or restate it under rules in dbt_bcp.yml. Otherwise its generated tests go when they are next written.",
  covered: "It cannot fail while the SQL and the tests that it rests on stay as they are.",
  proven: "It cannot fail while the SQL stays as it is.",
};

export const STRENGTHS = {
  exact: ["good", "The test fails if and only if such a rule does"],
  necessary: ["warn", "If this rule fails, so does the test"],
  sufficient: ["info", "If all such rules pass, so does the test"],
  neither: ["plain", "Only a hint"],
};

export const ENDS = {
  tested: ["good", "A test is generated here"],
  stopped: ["warn", "The rule can go no further"],
  proven: STATUSES.proven,
  covered: STATUSES.covered,
};

export const EFFECTS = {
  breaks: ["bad", "Unless it is edited, its SQL, contract or definition no longer binds"],
  changes: ["warn", "It runs, but its columns, values or rows differ"],
  possible: ["doubt", "The change may reach it, through something that is not understood"],
};

export const OUTCOMES = {
  vetoed: ["bad", "It refuses the change"],
  undecided: ["accent", "It waits for an answer"],
  manual: ["warn", "Someone must edit it"],
  rewritten: ["good", "The patch adapts it"],
  absorbed: ["good", "The patch adapts it, and its readers notice nothing"],
  accepted: ["plain", "It takes the change as it is"],
};

export const CHECKS = {
  fail: ["bad", "Some rows violate the rule, and it aborts the check"],
  warn: ["warn", "Some rows violate the rule, but it does not abort the check"],
  error: ["doubt", "The check could not run"],
  skipped: ["plain", "The check was left out"],
  recovered: ["info", "It had been failing, and passed"],
  pass: ["good", "No row violates the rule"],
};

/** Where a rule stands now. */
export const STATES = {
  failing: CHECKS.fail,
  warning: CHECKS.warn,
  unknown: ["doubt", "It was not failing, and its last check could not run or was left out"],
  recovered: CHECKS.recovered,
};

export const number = (value) => value.toLocaleString("en");

export function counted(count, noun) {
  return `${number(count)} ${noun.replaceAll("_", " ")}${count === 1 ? "" : "s"}`;
}

export function listed(names, most = 4) {
  const rest = names.length - most;
  const parts = rest > 1 ? [...names.slice(0, most), `${rest} more`] : names;
  return new Intl.ListFormat("en-GB").format(parts);
}

export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export function moment(timestamp) {
  return new Date(timestamp).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
}
