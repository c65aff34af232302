// Describes the page as values, and patches the document to match. A string only ever
// becomes a text node, and an element that stays keeps its focus and what was typed in it.

/** @typedef {{tag: string, props: Props, children: (Shape | string)[]}} Shape */
/** @typedef {Shape | string | false | null | undefined | readonly Content[]} Content */
/**
 * Attributes, but for `key`, which tells siblings apart, `on...` handlers, and `--...` CSS variables.
 * @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>} Props
 */

/** @type {WeakMap<Node, Shape>} */
const drawn = new WeakMap();

/**
 * @param {string} selector A tag with classes, such as `span.badge`.
 * @param {Props} props
 * @param {Content[]} content
 * @returns {Shape}
 */
export function h(selector, props = {}, ...content) {
  const [tag, ...classes] = selector.split(".");
  return { tag, props: { ...props, class: [...classes, props.class].filter(Boolean).join(" ") || null }, children: flatten(content) };
}

/** @type {(content: Content) => (Shape | string)[]} */
const flatten = (content) => (Array.isArray(content) ? content.flatMap(flatten) : content ? [/** @type {Shape | string} */ (content)] : []);

/** @type {(shape: Shape | string | undefined) => string} */
const identity = (shape) => (typeof shape === "object" ? `${shape.tag} ${shape.props.key ?? shape.props.id ?? ""}` : "");

/** @type {(parent: Element, content: Content) => void} */
export function patch(parent, content) {
  const spare = Map.groupBy([...parent.childNodes], (node) => identity(drawn.get(node)));
  const shapes = flatten(content);
  const nodes = shapes.map((shape) => spare.get(identity(shape))?.shift() ?? create(parent, shape));
  // Removing first spares the others a move, which would cost them the focus.
  for (const node of [...spare.values()].flat()) node.remove();
  let next = parent.firstChild;
  nodes.forEach((node, i) => {
    const shape = shapes[i];
    if (typeof shape === "object") update(/** @type {HTMLElement} */ (node), shape);
    else if (node.nodeValue !== shape) node.nodeValue = shape;
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  });
}

/** @type {(parent: Element, shape: Shape | string) => ChildNode} */
function create(parent, shape) {
  if (typeof shape === "string") return document.createTextNode(shape);
  return document.createElementNS(shape.tag === "svg" ? "http://www.w3.org/2000/svg" : parent.namespaceURI, shape.tag);
}

/** @type {(element: HTMLElement, shape: Shape) => void} */
function update(element, shape) {
  const before = drawn.get(element)?.props ?? {};
  drawn.set(element, shape);
  for (const name of Object.keys({ ...before, ...shape.props })) {
    const value = shape.props[name];
    if (value === before[name] || name === "key") continue;
    if (name.startsWith("on")) Object.assign(element, { [name]: value ?? null });
    else if (name.startsWith("--")) element.style.setProperty(name, String(value ?? ""));
    else if (name === "value") Object.assign(element, { value: value ?? "" });
    else if (value == null || value === false) element.removeAttribute(name);
    else element.setAttribute(name, value === true ? "" : String(value));
  }
  patch(element, shape.children);
}

/** @type {(id: string) => HTMLElement} */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {(handle: (fields: FormData) => unknown) => (event: SubmitEvent) => void} */
export const submitted = (handle) => (event) => {
  event.preventDefault();
  handle(new FormData(/** @type {HTMLFormElement} */ (event.target)));
};
