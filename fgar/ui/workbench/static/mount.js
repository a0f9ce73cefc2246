// Streamlit calls `mount` on each run of the page. The view is reused until `baseUrl` changes.

export default function mount({ data, parentElement, setTriggerValue }) {
  const props = { ...data, setTriggerValue };
  if (parentElement.baseUrl === props.baseUrl) {
    parentElement.view.then((view) => view.applyProps(props));
    return;
  }
  parentElement.baseUrl = props.baseUrl;
  // A previous view that is still loading ends up in its own detached container, and gets no keys.
  parentElement.container?.remove();
  const container = parentElement.container = document.createElement("div");
  parentElement.append(container);
  // Streamlit loads this module from a blob URL, against which no path can be resolved.
  const moduleUrl = new URL(`${props.baseUrl}${props.view.toLowerCase()}.js`, location.href);
  parentElement.view = import(moduleUrl.href)
    .then((module) => module[props.view].mount(container, props));
  parentElement.view.catch((error) => {
    const message = document.createElement("p");
    message.className = "error";
    message.textContent = `The editor could not be loaded. Reload the page. (${error.message})`;
    container.append(message);
  });
}
