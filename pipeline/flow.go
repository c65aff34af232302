package pipeline

import (
	"slices"
	"strings"
)

// PushSource is the kind of the source whose records arrive by REST.
const PushSource = "push"

// decodeFlow reads the keys that say when feeds run and how they follow each other.
func (d *Definition) decodeFlow(at At, doc *document, registry *Registry) {
	d.Incremental, d.Schedule = doc.Incremental, doc.Schedule
	d.OnSuccess, d.OnFailure = decodeHooks(doc.OnSuccess, registry), decodeHooks(doc.OnFailure, registry)
	if d.SourceKind == PushSource {
		for _, key := range []string{"incremental", "schedule"} {
			if at.Has(key) {
				at.Key(key).failf("%s does not go with the push source, whose feeds start when records are sent", key)
			}
		}
		at.report(d.CheckPartial("each push carries only its own records", nil))
		return
	}
	if d.Schedule != nil {
		d.Schedule.settle(at.Key("schedule"), d)
	}
	if d.Incremental != nil {
		d.Incremental.settle(at.Key("incremental"), d)
		at.report(d.CheckPartial("an incremental feed carries only what has changed", nil))
		if d.partitionCode.source == "none" {
			at.Key("partition_code").failf("an incremental pipeline cannot lift its partition code: feeds that overlap would read the same records")
		}
	}
}

func isHook(target Connector) bool { return target.Name == "http" || target.Name == "feed" }

func decodeHooks(hooks []At, registry *Registry) (targets []TargetDefinition) {
	connectors := slices.DeleteFunc(registry.Connectors(true), func(c Connector) bool { return !isHook(c) })
	for i, hook := range hooks {
		if i == maxTargets {
			hook.failf("a pipeline may have %d hooks of a kind at most", maxTargets)
			break
		}
		kind, built := decodeConnector(hook, "hook", connectors)
		target, _ := built.(Target)
		targets = append(targets, TargetDefinition{Kind: kind, Target: target, at: hook.Key(kind)})
	}
	return targets
}

// CheckPartial returns a *Problem if feeds that each carry a part of the data would
// replace each other's records. why says that they do, and params are those that differ
// from feed to feed.
func (d *Definition) CheckPartial(why string, params []string) error {
	varies := func(reference string) bool {
		name, isParam := strings.CutPrefix(reference, "params.")
		return reference == "feed.id" || isParam && slices.Contains(params, name)
	}
	for _, t := range d.Targets {
		replacer, ok := t.Target.(Replacer)
		if !ok {
			continue
		}
		switch key := replacer.Replaces(varies); key {
		case "":
		case "path":
			return t.at.Key(key).Errorf("%s, and would replace the file of the feed before it: put ${feed.id} in the path", why)
		default:
			return t.at.Key(key).Errorf("%s, and with this %s it would replace all other records: append or upsert instead", why, key)
		}
	}
	return nil
}

// UsesLocalFiles reports whether the source, a lookup or a target has a path in the files root.
func (d *Definition) UsesLocalFiles() bool {
	uses := func(connector any) bool {
		user, ok := connector.(FileUser)
		return ok && user.UsesLocalFiles()
	}
	return uses(d.Source) || slices.ContainsFunc(d.program.lookups, func(l *lookupPlan) bool { return uses(l.File) }) ||
		slices.ContainsFunc(d.Targets, func(t TargetDefinition) bool { return uses(t.Target) })
}
