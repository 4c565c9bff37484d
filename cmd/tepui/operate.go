package main

func operatorCommands() []command { return nil }
