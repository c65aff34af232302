package disk

// Cure ends every message about a damaged file in a data folder.
const Cure = "move the data folder away and start the node with --join, so that it gets new copies from the other nodes; if there are none, restore a backup"
