"""Rewriting a tool's JSON Schema into a shape that providers take. The tool itself still checks its arguments."""

from agent.common import safe_json
from agent.messages import Json

MAX_REFERENCES = 200  # written out in one schema, which could otherwise grow without bound
MAX_DEPTH = 20
_NOT_AT_THE_ROOT = ("anyOf", "oneOf", "allOf", "not", "if", "then", "else", "enum", "const", "$ref")
_PLAIN_KEYS = ("description", "minimum", "maximum", "minItems", "maxItems", "minLength", "maxLength")


def with_object_root(schema: Json) -> Json:
    """One object with the properties of every branch: Anthropic and OpenAI refuse a choice at the root."""
    if schema.get("type") == "object" and "properties" in schema and schema.keys().isdisjoint(_NOT_AT_THE_ROOT):
        return schema
    merged = _Rewriter(schema).merged(schema, ("allOf", "anyOf", "oneOf"), depth=0)
    kept = {key: value for key, value in merged.items() if key not in _NOT_AT_THE_ROOT}
    return kept | {"type": "object", "properties": safe_json.mapping(merged.get("properties"))}


def plain(schema: Json) -> Json:
    """The part of OpenAPI 3.0 that Gemini takes: no references, one type for each value, and few keywords."""
    return _Rewriter(schema).plain(with_object_root(schema), depth=0)


class _Rewriter:
    def __init__(self, root: Json) -> None:
        self._root = root
        self._references = 0

    def merged(self, schema: Json, keywords: tuple[str, ...], depth: int) -> Json:
        """`schema` with its reference written out, and the branches under `keywords` folded into it."""
        if depth > MAX_DEPTH:
            return {}
        if "$ref" in schema:
            return self.merged(self._followed(schema), keywords, depth + 1)
        merged = {key: value for key, value in schema.items() if key not in keywords}
        for keyword in keywords:
            branches = [self.merged(each, keywords, depth + 1) for each in safe_json.mappings(schema.get(keyword))]
            if branches:
                merged = _folded(merged, branches, all_apply=keyword == "allOf")
        return merged

    def plain(self, schema: Json, depth: int) -> Json:
        schema = self.merged(schema, ("allOf",), depth)
        result = {key: schema[key] for key in _PLAIN_KEYS if key in schema}
        choices = safe_json.mappings(schema.get("anyOf") or schema.get("oneOf"))
        if choices and not schema.get("properties"):
            branches = [self.plain(each, depth + 1) for each in choices if each.get("type") != "null"]
            return result | ({"anyOf": branches} if len(branches) > 1 else next(iter(branches), {}))

        values = [schema["const"]] if "const" in schema else _listed(schema.get("enum"))
        kind = next((each for each in _listed(schema.get("type")) if each != "null"), None)
        if properties := safe_json.mapping(schema.get("properties")):
            inner = {name: self.plain(safe_json.mapping(each), depth + 1) for name, each in properties.items()}
            required = [name for name in _required(schema) if name in inner]
            return result | {"type": "object", "properties": inner, "required": required}
        if kind == "array":
            items = next(iter(safe_json.mappings(schema.get("items") or schema.get("prefixItems"))), {})
            return result | {"type": "array", "items": self.plain(items, depth + 1) or {"type": "string"}}
        if values and all(isinstance(value, str) for value in values):
            return result | {"type": "string", "enum": values}
        if kind == "object":  # refused without properties, so it is described in words
            return _with_remark(result, "A JSON object.")
        result |= {"type": kind} if kind else {}
        return _with_remark(result, f"One of {values}.") if values else result

    def _followed(self, schema: Json) -> Json:
        self._references += 1
        path = safe_json.string(schema["$ref"]).split("/")[1:]
        target = safe_json.at(self._root, *path) if self._references <= MAX_REFERENCES else {"type": "object"}
        return safe_json.mapping(target) | {key: value for key, value in schema.items() if key != "$ref"}


def _folded(schema: Json, branches: list[Json], *, all_apply: bool) -> Json:
    forms: dict[str, list[object]] = {}
    for each in (schema, *branches):
        for name, form in safe_json.mapping(each.get("properties")).items():
            if form not in forms.setdefault(name, []):
                forms[name].append(form)
    combined = "allOf" if all_apply else "anyOf"
    properties = {name: each[0] if len(each) == 1 else {combined: each} for name, each in forms.items()}
    needed = [name for branch in branches for name in _required(branch)]
    if all_apply:
        schema = {key: value for each in (*branches, schema) for key, value in each.items()}
    else:
        needed = [name for name in needed if all(name in _required(branch) for branch in branches)]
    return schema | {"properties": properties, "required": list(dict.fromkeys(_required(schema) + needed))}


def _listed(value: object) -> list[object]:
    if isinstance(value, list):
        return value
    return [] if value is None else [value]


def _required(schema: Json) -> list[str]:
    return [name for name in _listed(schema.get("required")) if isinstance(name, str)]


def _with_remark(schema: Json, remark: str) -> Json:
    return schema | {"description": f"{safe_json.string(schema.get('description'))} {remark}".strip()}
