page
said '3 nodes, 128 partitions, settled'
said '^gridnode_nodes\{state="alive"\} 3'
said '^[0-9a-f]+ +orders +succeeded'
