// Writes the types, bounds and generics of rustdoc's JSON as Rust.

/** Rustdoc gives each choice as a name, or as an object with one key. */
export const tagged = (value) => (typeof value === "string" ? [value] : Object.entries(value)[0]);

const angled = (parts) => (parts.length > 0 ? `<${parts.join(", ")}>` : "");

export class Syntax {
  /**
   * @param nameOf gives the public path of an item's id
   * @param self what `Self` stands for
   * @param elided the lifetime to write where the source leaves one out
   */
  constructor(nameOf, self = "Self", elided = undefined) {
    Object.assign(this, { nameOf, self, elided });
  }

  with(changes) {
    return Object.assign(new Syntax(), this, changes);
  }

  type(type) {
    const [kind, it] = tagged(type);
    switch (kind) {
      case "resolved_path":
        return this.path(it);
      case "generic":
        return it === "Self" ? this.self : it;
      case "primitive":
        return it === "never" ? "!" : it;
      case "tuple":
        return `(${this.types(it)}${it.length === 1 ? "," : ""})`;
      case "slice":
        return `[${this.type(it)}]`;
      case "array":
        return `[${this.type(it.type)}; ${it.len}]`;
      case "borrowed_ref": {
        const [lifetime, target] = [it.lifetime ?? this.elided, this.type(it.type)];
        return `&${lifetime ? `${lifetime} ` : ""}${it.is_mutable ? "mut " : ""}${target.includes(" + ") ? `(${target})` : target}`;
      }
      case "impl_trait":
        return `impl ${this.bounds(it)}`;
      case "dyn_trait":
        return `dyn ${[...it.traits.map(({ trait }) => this.path(trait)), ...(it.lifetime ? [it.lifetime] : [])].join(" + ")}`;
      case "function_pointer":
        return this.call("fn", it.sig.inputs.map(([, input]) => input), it.sig.output);
      default:
        throw new Error(`cannot write a type of the kind ${kind}`);
    }
  }

  types(types) {
    return types.map((type) => this.type(type)).join(", ");
  }

  /** The lifetimes that a callable leaves out are its own. */
  call(name, inputs, output) {
    const own = this.with({ elided: undefined });
    return `${name}(${own.types(inputs)})${output ? ` -> ${own.type(output)}` : ""}`;
  }

  path({ id, args }) {
    const [name, [kind, it]] = [this.nameOf(id), tagged(args ?? "none")];
    if (kind === "none") return name;
    if (kind === "parenthesized") return this.call(name, it.inputs, it.output);
    const argument = ({ type, lifetime }) => (type ? this.type(type) : lifetime === "'_" ? (this.elided ?? lifetime) : lifetime);
    const constraint = ({ name, binding }) => `${name} = ${this.type(binding.equality.type)}`;
    return name + angled([...it.args.map(argument), ...it.constraints.map(constraint)]);
  }

  bounds(bounds) {
    const bound = ({ trait_bound, outlives, use }) =>
      trait_bound
        ? (trait_bound.modifier === "maybe" ? "?" : "") + this.path(trait_bound.trait)
        : (outlives ?? `use<${use.map((captured) => tagged(captured)[1]).join(", ")}>`);
    return bounds.map(bound).join(" + ");
  }

  /** The `<…>` and the `where …` that declare all of these generics on one function. */
  declare(...generics) {
    const bounded = (name, bounds) => (bounds ? `${name}: ${bounds}` : name);
    const all = generics.flatMap(({ params }) => params);
    const lifetimes = all.filter(({ kind }) => kind.lifetime).map(({ name, kind }) => bounded(name, kind.lifetime.outlives.join(" + ")));
    const types = namedTypes(all).map(({ name, kind }) => bounded(name, this.bounds(kind.type.bounds)));
    const predicates = generics
      .flatMap(({ where_predicates }) => where_predicates)
      .map(({ bound_predicate }) => `${this.type(bound_predicate.type)}: ${this.bounds(bound_predicate.bounds)}`);
    return [angled([...lifetimes, ...types]), predicates.length > 0 ? ` where ${predicates.join(", ")}` : ""];
  }
}

/** An `impl Trait` argument is listed among the parameters too. */
export const namedTypes = (params) => params.filter(({ kind }) => kind.type && !kind.type.is_synthetic);

export const argumentsFor = (params) => angled(params.map(({ name }) => name));
