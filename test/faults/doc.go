// Package faults runs real gridnode processes, each in a network namespace of its
// own, and strikes them with a seeded series of faults while work flows. It then
// checks what the clients and the outside services saw against the promises.
//
// The check_ files are pure functions of a history. They compare the order of
// events and never their speed, so a slow machine cannot fail them.
package faults
