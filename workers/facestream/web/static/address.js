// What the page shows is kept in its address alone, so that Back, bookmarks and new tabs all work.

export const address = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export const link = (parts) => `#${new URLSearchParams(parts)}`;
