// The API's reference, drawn from /openapi.json.

import { get } from "./api.js";
import { badge, card, h, quiet, stack, table } from "./dom.js";

/** @typedef {import("./types.js").Json} Json */

/** Shows what stands between backticks as code. @param {string} [text] */
const prose = (text = "") => text.split("`").map((piece, index) => (index % 2 ? h("code", {}, piece) : piece));

/** @param {Json} schema @returns {import("./dom.js").Child[]} */
function typeOf(schema) {
  if (schema.$ref) {
    const name = schema.$ref.split("/").pop();
    return [h("a", { href: `#${name}` }, name)];
  }
  if (schema.items) return ["list of ", ...typeOf(schema.items)];
  /** @type {Json[] | undefined} */
  const choices = schema.oneOf ?? schema.anyOf ?? schema.enum?.map((/** @type {string} */ value) => ({ const: value }));
  if (choices)
    return choices
      .filter((choice) => choice.type !== "null")
      .flatMap((choice, index) => [index > 0 && " or ", ...typeOf(choice)]);
  return [
    schema.const
      ? h("code", {}, schema.const)
      : [schema.type]
          .flat()
          .filter((type) => type !== "null")
          .join(" or "),
  ];
}

/** @param {Json} schema @returns {import("./dom.js").Child[]} */
function describe(schema) {
  const fields = Object.entries(schema.properties ?? {}).map(([name, field]) => [
    [h("code", {}, name), schema.required?.includes(name) && " *"],
    typeOf(field),
    prose(field.description),
  ]);
  /** @type {Json[]} */
  const choices = schema.oneOf ?? [];
  const values = choices
    .filter((choice) => !choice.properties)
    .map((choice) => [typeOf(choice), prose(choice.description)]);
  return [
    schema.description && h("p", {}, prose(schema.description)),
    fields.length > 0 && table(["Field", "Type", "Meaning"], fields, ""),
    values.length > 0 && table(["Value", "Meaning"], values, ""),
    fields.length + choices.length === 0 && h("p", {}, typeOf(schema)),
    ...choices
      .filter((choice) => choice.properties)
      .map((choice) => h("details", {}, h("summary", {}, choice.title), stack(describe(choice)))),
    schema.examples && h("pre", {}, JSON.stringify(schema.examples[0], null, 2)),
  ];
}

/** @param {string} method @param {string} path @param {Json} operation */
function describeOperation(method, path, { summary, description, parameters, requestBody, responses }) {
  const bodyOf = (/** @type {Json} */ { content }) =>
    Object.entries(content).flatMap(([type, { schema }]) => (schema.$ref ? typeOf(schema) : [`${type} `]));
  const inputs = parameters.map((/** @type {Json} */ input) => [
    h("code", {}, input.name),
    input.in,
    typeOf(input.schema),
    prose(input.description),
  ]);
  const replies = Object.entries(responses).map(([status, response]) => [
    status,
    bodyOf(response),
    prose(response.description),
  ]);
  return h(
    "details",
    {},
    h("summary", {}, badge("open", method.toUpperCase()), " ", h("code", {}, path), " ", h("small", {}, summary)),
    stack(
      h("p", {}, prose(`Who may: ${description}`)),
      inputs.length > 0 && table(["Parameter", "In", "Type", "Meaning"], inputs, ""),
      requestBody && h("p", {}, "Body: ", bodyOf(requestBody)),
      table(["Status", "Body", "Meaning"], replies, ""),
    ),
  );
}

/** @type {Json} */
const { info, paths, components } = await get("/openapi.json");
const operations = Object.entries(paths).flatMap(([path, methods]) =>
  Object.entries(methods).map(([method, operation]) => describeOperation(method, path, operation)),
);
const schemas = Object.entries(components.schemas).map(([name, schema]) =>
  Object.assign(card(name, describe(schema)), { id: name }),
);
const intro = quiet(
  prose(info.description),
  " Fields marked * are always there. ",
  h("a", { href: "/openapi.json" }, "OpenAPI document"),
);
document.body.append(
  h("main", {}, h("h1", {}, `firstcome API ${info.version}`), intro, card("Routes", operations), schemas),
);
