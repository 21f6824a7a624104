package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/spr/spr/cmd/spr/internal/guide"
)

func newGuideCommand() *cobra.Command {
	var search string
	cmd := &cobra.Command{
		Use:   "guide [TOPIC]",
		Short: "Read the manual",
		Long:  "List the topics of the manual, or show one. Piped, a page is plain Markdown.",
		Example: `  spr guide getting-started
  spr guide deletion
  spr guide --search CheckFailed`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			pages := guide.Pages()
			if len(args) == 1 {
				page, err := guide.Find(args[0])
				if err != nil {
					return err
				}
				pages = []guide.Page{page}
			}
			switch out := cmd.OutOrStdout(); {
			case cmd.Flags().Changed("search"):
				return printHits(out, pages, search)
			case len(args) == 0:
				return printTopics(out, pages)
			default:
				return printPage(out, pages[0])
			}
		},
		ValidArgsFunction: func(_ *cobra.Command, args []string, _ string) (topics []cobra.Completion, _ cobra.ShellCompDirective) {
			for _, page := range guide.Pages() {
				if len(args) == 0 {
					topics = append(topics, cobra.CompletionWithDesc(page.Topic, page.Title))
				}
			}
			return topics, cobra.ShellCompDirectiveNoFileComp
		},
	}
	cmd.Flags().StringVar(&search, "search", "", "list the sections that have this `WORD`, in any case")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("search", cobra.NoFileCompletions))
	return cmd
}

func printTopics(out io.Writer, pages []guide.Page) error {
	var list strings.Builder
	list.WriteString("Read a topic with `spr guide TOPIC`. New authors begin with getting-started.\n")
	for i, page := range pages {
		if i == 0 || page.Group != pages[i-1].Group {
			fmt.Fprintf(&list, "\n%s\n", page.Group)
		}
		fmt.Fprintf(&list, "  %-17s%s\n", page.Topic, page.Title)
	}
	_, err := io.WriteString(out, list.String())
	return err
}

func printHits(out io.Writer, pages []guide.Page, word string) error {
	if strings.TrimSpace(word) == "" {
		return errors.New("--search is empty; give it a word")
	}
	hits := guide.Search(pages, word)
	if len(hits) == 0 {
		return fmt.Errorf("no section has %q; `spr guide` lists the topics", word)
	}
	for _, hit := range hits {
		fmt.Fprintf(out, "%s: %s\n    %s\n", hit.Topic, hit.Section, hit.Line)
	}
	return nil
}

func printPage(out io.Writer, page guide.Page) (err error) {
	text := page.Markdown
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		width, _, _ := term.GetSize(int(file.Fd()))
		text, err = page.Render(width, os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb")
		if err != nil {
			return err
		}
	}
	_, err = io.WriteString(out, text)
	return err
}
