// From rustdoc's JSON of the libraries, writes Rust that compiles only while each public item keeps its path,
// its signature and its traits. The macros that it uses are in tests/tests/released/library.rs.
//
//   library.mjs OUTPUT_FOLDER JSON...

import { readFileSync, writeFileSync } from "node:fs";
import { Syntax, argumentsFor, namedTypes, tagged } from "./syntax.mjs";

/** Traits that stable Rust cannot name, or that come with an optional feature. */
const UNPINNED_TRAITS = ["Freeze", "UnsafeUnpin", "StructuralPartialEq", "TrivialClone", "TS"];
/** Rustdoc tells where another crate defines an item, which is seldom where it exports it. */
const FOREIGN_PATHS = [
  [/^(?:core|alloc|std)::.*::(String|Vec|Option|Box|Clone|Copy|Default|Send|Sync|Sized|Unpin|From|Into|AsRef|Fn|FnMut|FnOnce|Iterator|IntoIterator|Future|Eq|PartialEq|Ord|PartialOrd|Drop)$/, "$1"],
  [/^core::result::Result$/, "Result"],
  [/^(?:core|alloc|std)::(os::unix::net|os::fd|sync::mpsc|\w+)::(?:.*::)?(\w+)$/, "std::$1::$2"],
  [/^(anyhow|jiff|serde_json|serde)(?:_core)?::(?:.*::)?(\w+)$/, "$1::$2"],
];
const SELF_LIFETIME = { params: [{ name: "'this", kind: { lifetime: { outlives: [] } } }], where_predicates: [] };
const NO_GENERICS = { params: [], where_predicates: [] };

const shortName = (crate) => crate.index[crate.root].name.replace("trueidle_", "");
const definitionOf = (crate, id) => crate.paths[id].path.join("::");

/** Each public item, under each of its paths. */
function* exportsOf(crate, module, prefix) {
  for (const item of module.inner.module.items.map((id) => crate.index[id])) {
    const { use } = item.inner;
    const [target, path] = [use ? crate.index[use.id] : item, `${prefix}::${use?.name ?? item.name}`];
    if (!target) yield { id: use.id, path };
    else if (target.inner.module) yield* exportsOf(crate, target, use?.is_glob ? prefix : path);
    else yield { id: target.id, path };
  }
}

class Pins {
  constructor(crate, publicPaths) {
    this.item = (id) => crate.index[id];
    const isHidden = (path) => path && definitionOf(crate, path.id).startsWith("trueidle_") && !publicPaths.has(definitionOf(crate, path.id));
    // An implementation such as `From<Hidden>` is as free to change as the hidden item is.
    this.isPinned = (trait) =>
      !UNPINNED_TRAITS.includes(crate.paths[trait.id].path.at(-1)) &&
      ![trait, ...(trait.args?.angle_bracketed.args ?? []).map(({ type }) => type?.resolved_path)].some(isHidden);
    this.syntax = new Syntax((id) => {
      const definition = definitionOf(crate, id);
      const foreign = FOREIGN_PATHS.find(([pattern]) => pattern.test(definition));
      const path = publicPaths.get(definition) ?? (foreign && definition.replace(...foreign));
      if (!path) throw new Error(`${definition} is in a public signature, but has no known public path`);
      return path;
    });
  }

  of({ id, path }) {
    if (!this.item(id)) return [`pin!(use ${path};);`];
    const [kind, it] = tagged(this.item(id).inner);
    const type = path + argumentsFor(it.generics?.params ?? []);
    switch (kind) {
      case "function":
        return [this.function(this.syntax, path, it)];
      case "constant":
        return [`const _: ${this.syntax.type(it.type)} = ${path};`];
      case "type_alias":
        return [`const _: fn(${path}) -> ${this.syntax.type(it.type)} = |it| it;`];
      case "struct":
        return [this.shape(type, path, it.generics, it.kind), ...this.impls(it.impls)];
      case "enum": {
        const variant = ({ name, inner }) => this.shape(type, `${path}::${name}`, it.generics, inner.variant.kind);
        return [...it.variants.map(this.item).map(variant), ...this.impls(it.impls)];
      }
      case "trait":
        return this.trait(path, it);
      default:
        throw new Error(`cannot pin ${path}, which is a ${kind}`);
    }
  }

  /** A struct or a variant. It may gain fields. */
  shape(type, path, generics, kind) {
    const [form, it] = tagged(kind);
    const fields = (it?.fields ?? it ?? []).filter((id) => id !== null).map(this.item);
    const isTuple = form === "tuple" && fields.length > 0;
    const binding = ({ name }) => (isTuple ? `_${name}` : name);
    const bindings = [...fields.map(binding), ".."].join(", ");
    const pattern = !it ? path : isTuple ? `${path}(${bindings})` : `${path} { ${bindings} }`;
    const types = fields.map((field) => `, ${binding(field)}: ${this.syntax.with({ self: type }).type(field.inner.struct_field)}`);
    return `shape!([${generics.params.map(({ name }) => name).join(", ")}] ${type}, ${pattern}${types.join("")});`;
  }

  impls(ids) {
    const [lines, traitsBySignature] = [[], new Map()];
    for (const impl of ids.map((id) => this.item(id).inner.impl).filter((impl) => !impl.blanket_impl && !impl.is_negative)) {
      const syntax = this.syntax.with({ self: this.syntax.type(impl.for) });
      const members = impl.items.map(this.item);
      if (!impl.trait) {
        members.forEach((member) => lines.push([member.name, this.member(syntax, member, impl.generics)]));
      } else if (this.isPinned(impl.trait)) {
        const binding = ({ name, inner }) => ({ name, binding: { equality: { type: inner.assoc_type.type } } });
        const constraints = members.filter(({ inner }) => inner.assoc_type).map(binding);
        const args = { angle_bracketed: { args: impl.trait.args?.angle_bracketed.args ?? [], constraints } };
        const [declared, conditions] = syntax.declare(impl.generics);
        const signature = `pin!(fn traits${declared}(it: ${syntax.self}) -> impl @${conditions} { it });`;
        const trait = syntax.with({ elided: "'any" }).path({ id: impl.trait.id, args });
        traitsBySignature.set(signature, [...(traitsBySignature.get(signature) ?? []), trait.includes("'any") ? `for<'any> ${trait}` : trait]);
      }
    }
    // Sorted, so that moving code moves no pin.
    const traits = [...traitsBySignature].map(([signature, traits]) => signature.replace("@", traits.sort().join(" + ")));
    return [...traits.sort(), ...lines.sort().map(([, line]) => line)];
  }

  member(syntax, { name, inner }, generics) {
    const path = `<${syntax.self}>::${name}`;
    return inner.function ? this.function(syntax, path, inner.function, generics) : `const _: ${syntax.type(inner.assoc_const.type)} = ${path};`;
  }

  /** A function pointer where one can say it all, and otherwise a function of the same signature that calls it. */
  function(syntax, path, { sig, generics, header }, outerGenerics = NO_GENERICS) {
    const borrowsSelf = sig.inputs[0]?.[0] === "self" && sig.inputs[0][1].borrowed_ref;
    const ofSelf = syntax.with({ elided: borrowsSelf ? "'this" : undefined });
    const result = sig.output ? ofSelf.type(sig.output) : "()";
    const lendsSelf = result.includes("'this");
    const inputs = sig.inputs.map(([, type], index) => (index === 0 && lendsSelf ? ofSelf : syntax).type(type));
    // The tray spawns these futures, and so may any other caller.
    const output = header.is_async ? ` -> impl Future<Output = ${result}> + Send` : sig.output ? ` -> ${result}` : "";
    if (generics.params.length + outerGenerics.params.length === 0 && !header.is_const && !output.includes("impl ")) {
      return `const _: ${lendsSelf ? "for<'this> " : ""}fn(${inputs.join(", ")})${output} = ${path};`;
    }
    const [declared, conditions] = syntax.declare(lendsSelf ? SELF_LIFETIME : NO_GENERICS, outerGenerics, generics);
    const names = sig.inputs.map(([name], index) => (name === "self" ? "it" : /^\w\w+$/.test(name) ? name : `input${index}`));
    const chosen = argumentsFor(namedTypes(generics.params));
    const signature = `${header.is_const ? "const " : ""}fn call${declared}(${names.map((name, index) => `${name}: ${inputs[index]}`).join(", ")})`;
    return `pin!(${signature}${output}${conditions} { ${path}${chosen && `::${chosen}`}(${names.join(", ")}) });`;
  }

  /** An implementation with only the required methods, and one with all of them. */
  trait(path, { items, is_dyn_compatible }) {
    const methods = items.map(this.item);
    const method = ({ name, inner: { function: { sig, generics } } }) => {
      const inputs = sig.inputs.map(([input, type]) => `${input === "self" ? input : "_"}: ${this.syntax.type(type)}`);
      const [declared, conditions] = this.syntax.declare(generics);
      return `    fn ${name}${declared}(${inputs.join(", ")})${sig.output ? ` -> ${this.syntax.type(sig.output)}` : ""}${conditions} { loop {} }`;
    };
    const required = methods.filter(({ inner }) => !inner.function.has_body);
    const implementation = (methods) => [`pin!(struct Theirs; impl ${path} for Theirs {`, ...methods.map(method), "});"];
    return [
      ...(required.length < methods.length ? [required, methods] : [methods]).flatMap(implementation),
      ...(is_dyn_compatible ? [`const _: Option<&dyn ${path}> = None;`] : []),
    ];
  }
}

const [folder, ...files] = process.argv.slice(2);
const crates = files.map((file) => JSON.parse(readFileSync(file, "utf8")));
const exported = new Map(crates.map((crate) => [crate, [...exportsOf(crate, crate.index[crate.root], shortName(crate))]]));
const publicPaths = new Map(
  crates.flatMap((crate) => exported.get(crate).filter(({ id }) => crate.index[id]).map(({ id, path }) => [definitionOf(crate, id), path])),
);
for (const crate of crates) {
  const pins = new Pins(crate, publicPaths);
  const items = exported.get(crate).sort((one, other) => (one.path < other.path ? -1 : 1));
  const header = `// The public items of trueidle-${shortName(crate)} ${crate.crate_version}. Generated by scripts/pin-release.`;
  writeFileSync(`${folder}/${shortName(crate)}.rs`, [header, ...items.flatMap((item) => pins.of(item)), ""].join("\n"));
}
